import ascendrt as art

art.Device(0).zeros(8, "f4").numpy()
