# LoopCAG on LN-COCO, from raw files to scores. ln-coco-store.yaml says what to download.
variables:
  corpus: ln-coco
steps:
  - include: loopcag
