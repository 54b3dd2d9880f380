# Settings for the tracecap commands that are run in this folder. Flags win over them.
# A key is a flag's name. At the top it holds for every command that has the flag, and in a
# command's section for that command alone. Paths are relative to this file.

# store: store        # the pipeline writes here
# run: run            # the trainer writes here
# model: HuggingFaceTB/SmolVLM-256M-Instruct   # for caption and studio, in place of a run

# For captions without traces, run this in place of extract-features. It also stores the captions,
# so delete the `annotations` of build-supervision.
# train-classifier:
#   images: [images]
#   annotations: {train: captions.csv}
#   weights: resnet50
#   head-only: true   # minutes on a laptop; without it, the ResNet is fine-tuned too
#   concepts: words.txt   # your own classes, in place of COCO's 80

extract-features:
  images: [images]    # folders of photographs, searched with their subfolders
  detector: faster-rcnn   # needs detectron2; `detr` needs only pip; `grid` is for Grad-CAM;
                          # `vlm` is for the presets pretrained and pretrained-small
  # weights: model_final.pkl
  # regions: 100

build-supervision:
  annotations:        # Localized Narratives or plain captions; globs and lists work
    train: narratives/train.jsonl
    # val: narratives/val.jsonl   # what `evaluate` scores; without it, give --split holdout
  tau: 0.4            # seconds of trace in each window

train:
  preset: tracecap    # for a GPU; tracecap-small trains on a laptop. The papers' are loopcag
                      # and, for captions without traces, attention-penalty; each has a -small
  # steps: 2000
  # set:
  #   train.batch_size: 64

# Stages use every core or GPU of this machine, unless one of these says otherwise.
# workers: 4
# scheduler: tcp://head-node:8786
# cluster:
#   kind: slurm
#   jobs: 8
#   cores: 1
#   memory: 16GB
#   walltime: "02:00:00"
#   job_extra_directives: ["--gres=gpu:1"]
