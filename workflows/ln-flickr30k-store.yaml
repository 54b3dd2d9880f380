# The store of LN-Flickr30k. Into ${data}, download from
# https://storage.googleapis.com/localized-narratives/annotations/
#   flickr30k_train_localized_narratives.jsonl
#   flickr30k_val_localized_narratives.jsonl
# and put there flickr30k-images/, on request from https://shannon.cs.illinois.edu/DenotationGraph/
variables:
  data: data/ln-flickr30k
  store: stores/ln-flickr30k
store: ${store}
steps:
  - extract-features:
      images: ["${data}/flickr30k-images"]
  - build-supervision:
      annotations:
        train: ${data}/flickr30k_train_localized_narratives.jsonl
        val: ${data}/flickr30k_val_localized_narratives.jsonl
      tau: 0.4
