site_name: ascendrt
site_dir: build/site
use_directory_urls: false
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
nav:
  - Home: index.md
  - Concepts: concepts.md
  - Tutorial:
      - tutorial/first-steps.md
      - tutorial/operator.md
  - Running work:
      - guides/streams.md
      - guides/graphs.md
      - guides/memory.md
      - guides/launching.md
      - guides/pytorch.md
      - guides/sharing.md
  - Writing kernels:
      - guides/kernels.md
      - guides/matmul.md
      - guides/operators.md
      - guides/tuning.md
  - Finding bugs:
      - guides/testing.md
      - guides/pytorch-tests.md
      - guides/checking.md
      - guides/debugging.md
      - guides/tracing.md
  - From C and C++:
      - guides/acl.md
      - guides/c-programs.md
      - guides/cmake.md
      - guides/extensions.md
  - Reference:
      - reference/api.md
      - reference/settings.md
      - reference/backends.md
      - reference/waiting.md
      - reference/allocator.md
      - reference/compiling.md
      - reference/npu-builds.md
      - reference/cc.md
      - reference/ascend-c.md
      - reference/cube.md
      - reference/library.md
      - reference/operator-folders.md
      - reference/checks.md
      - reference/host-device.md
      - reference/runtime-api.md
      - reference/performance.md
  - Internals:
      - contributing.md
      - internals/architecture.md
      - internals/allocator.md
markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc: {permalink: true}
hooks: [tools/docs_hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false}
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_source: false
