# LoopCAG on LN-Open Images, from raw files to scores. ln-open-images-store.yaml says what to download.
variables:
  corpus: ln-open-images
steps:
  - include: loopcag
