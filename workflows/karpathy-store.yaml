# The store of COCO in Karpathy's split: 113,287 images to train on (its train and restval), 5,000
# to validate and 5,000 to test. Into ${data}, put
#   train2014/ and val2014/, from https://cocodataset.org/#download
#   dataset_coco.json, from https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip
# Fine-tuning the ResNet-101 needs a GPU, and the features take 25 GB.
variables:
  data: data/coco
  store: stores/karpathy
store: ${store}
steps:
  - train-classifier:   # which also extracts the grid features
      images: ["${data}/train2014", "${data}/val2014"]
      annotations:
        train: ${data}/dataset_coco.json
        val: ${data}/dataset_coco.json
        test: ${data}/dataset_coco.json
  - build-supervision: {source: gradcam}
