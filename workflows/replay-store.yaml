# The store of the replay corpus: LN-COCO's real words and COCO's real boxes, with simulated
# timings, traces and features. ${data} holds train.jsonl, val.jsonl and features.tsv.
variables:
  data: data/replay
  store: stores/replay
store: ${store}
steps:
  - import-features:
      paths: ["${data}/features.tsv"]
  - build-supervision:
      annotations:
        train: ${data}/train.jsonl
        val: ${data}/val.jsonl
      tau: 0.4
