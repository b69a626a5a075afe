# nbdev copies this folder to _proc, where Quarto renders it.
project:
  type: website
  output-dir: _docs
  resources: [katex/**, LICENSE]
  pre-render: python -m tools.site_hooks before
  post-render: python -m tools.site_hooks after

metadata-files: [../_quarto.yml]
