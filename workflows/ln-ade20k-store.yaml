# The store of LN-ADE20k. Into ${data}, download from
# https://storage.googleapis.com/localized-narratives/annotations/
#   ade20k_train_localized_narratives.jsonl
#   ade20k_validation_localized_narratives.jsonl
# and put there images/training/ and images/validation/, from http://sceneparsing.csail.mit.edu/
variables:
  data: data/ln-ade20k
  store: stores/ln-ade20k
store: ${store}
steps:
  - extract-features:
      images: ["${data}/images"]
  - build-supervision:
      annotations:
        train: ${data}/ade20k_train_localized_narratives.jsonl
        val: ${data}/ade20k_validation_localized_narratives.jsonl
      tau: 0.4
