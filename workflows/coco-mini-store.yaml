# The store of a few hundred COCO 2017 photographs, built in minutes on a CPU. ${data} holds
# train2017/ and val2017/, and their captions_*.json and instances_*.json, all cut down from
# https://cocodataset.org/#download. In our sample val2017 is the larger, with 315 images to 130,
# so it is the one that is trained on.
variables:
  data: data/coco-mini
  store: stores/coco-mini
store: ${store}
steps:
  - train-classifier:   # which also extracts the grid features
      images: ["${data}/train2017", "${data}/val2017"]
      annotations:
        train: ${data}/captions_val2017.json
        val: ${data}/captions_train2017.json
      weights: timm/resnet50.a1_in1k
      head-only: true
  - build-supervision: {source: gradcam}
