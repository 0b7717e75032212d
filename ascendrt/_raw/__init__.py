"""What ascendrt.acl and ascendrt.rt are built on."""
