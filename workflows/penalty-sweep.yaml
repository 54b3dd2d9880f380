# What the weight of the attention penalty, λ, does to attention and to captions, on a few hundred
# photographs. coco-mini-store.yaml says which. The masks are read by `evaluate` alone.
variables:
  data: data/coco-mini
  store: stores/coco-mini
  runs: runs/coco-mini
  results: results/coco-mini
store: ${store}
train:
  preset: attention-penalty-small
evaluate:
  instances: ["${data}/instances_train2017.json"]
steps:
  - include: coco-mini-store
  - experiment:
      title: The weight of the attention penalty
      table: ${results}/penalty-sweep.md
      note: A few hundred training images are far too few for good captions, so the caption scores only compare rows with each other.
      seeds: [0, 1]
      headline: attention-correctness
      columns:
        [attention-correctness, attention-correctness-peak, attention-correctness-uniform,
         attention-correctness-targets, CHAIRi, CHAIRs, BLEU-1, BLEU-4, METEOR, ROUGE-L, CIDEr-D]
      rows:
        - {name: λ = 0, run: "${runs}/penalty-0", set: {loss.penalty: 0}}
        - {name: λ = 1, run: "${runs}/penalty-1", set: {loss.penalty: 1}, against: λ = 0}
        - {name: λ = 2, run: "${runs}/penalty-2", set: {loss.penalty: 2}, against: λ = 0}
        - {name: λ = 10, run: "${runs}/penalty-10", set: {loss.penalty: 10}, against: λ = 0}
        - {name: λ = 100, run: "${runs}/penalty-100", set: {loss.penalty: 100}, against: λ = 0}
        - name: λ = 2, targets as in the paper
          run: ${runs}/unsharpened
          set: {loss.penalty: 2, loss.sharpness: 1}
          against: λ = 0
