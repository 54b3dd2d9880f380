# The store of LN-Open Images. Into ${data}, download from
# https://storage.googleapis.com/localized-narratives/annotations/
#   open_images_train_v6_localized_narratives-0000{0..9}-of-00010.jsonl
#   open_images_validation_localized_narratives.jsonl
# and put there train/ and validation/, from https://storage.googleapis.com/openimages/web/
# Every photograph in them is extracted, so fetch only those that have narratives.
variables:
  data: data/ln-open-images
  store: stores/ln-open-images
store: ${store}
steps:
  - extract-features:
      images: ["${data}/train", "${data}/validation"]
  - build-supervision:
      annotations:
        train: ${data}/open_images_train_v6_localized_narratives-*-of-00010.jsonl
        val: ${data}/open_images_validation_localized_narratives.jsonl
      tau: 0.4
