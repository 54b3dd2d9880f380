# LoopCAG on LN-ADE20k, from raw files to scores. ln-ade20k-store.yaml says what to download.
variables:
  corpus: ln-ade20k
steps:
  - include: loopcag
