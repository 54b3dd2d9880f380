# LoopCAG with the paper's settings, on the corpus whose store is built by ${corpus}-store.yaml.
variables:
  corpus: ln-coco
  preset: loopcag
  store: stores/${corpus}
  runs: runs/${corpus}
store: ${store}
run: ${runs}/loopcag-seed0
steps:
  - include: ${corpus}-store
  - train:
      preset: ${preset}
      tau: 0.4
  - evaluate:
      html: ${runs}/loopcag-seed0/report.html
