# The store of LN-COCO. Into ${data}, download from
# https://storage.googleapis.com/localized-narratives/annotations/
#   coco_train_localized_narratives-0000{0..3}-of-00004.jsonl
#   coco_val_localized_narratives.jsonl
# and put there train2017/ and val2017/, from https://cocodataset.org/#download
variables:
  data: data/ln-coco
  store: stores/ln-coco
store: ${store}
steps:
  - extract-features:
      images: ["${data}/train2017", "${data}/val2017"]
  - build-supervision:
      annotations:
        train: ${data}/coco_train_localized_narratives-*-of-00004.jsonl
        val: ${data}/coco_val_localized_narratives.jsonl
      tau: 0.4
