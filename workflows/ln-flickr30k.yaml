# LoopCAG on LN-Flickr30k, from raw files to scores. ln-flickr30k-store.yaml says what to download.
variables:
  corpus: ln-flickr30k
steps:
  - include: loopcag
