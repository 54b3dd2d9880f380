# Table 1 of the attention-penalty paper: the captioner with and without the penalty, on the test
# images of Karpathy's split. karpathy-store.yaml says what to download. For SPICE, add
#   --var spice=FOLDER, with CoreNLP 3.6.0 in it
variables:
  store: stores/karpathy
  runs: runs/karpathy
  results: results/karpathy
  spice: null
store: ${store}
train:
  preset: attention-penalty
evaluate:
  split: test
  spice: ${spice}
steps:
  - include: karpathy-store
  - experiment:
      title: "Table 1: the attention penalty on COCO"
      table: ${results}/table-1.md
      columns: [BLEU-1, BLEU-2, BLEU-3, BLEU-4, METEOR, CIDEr-D, SPICE, ROUGE-L]
      rows:
        - name: Ablated
          run: ${runs}/ablated
          set: {loss.penalty: 0}
          paper: {BLEU-1: 71.8, BLEU-2: 54.9, BLEU-3: 41.4, BLEU-4: 31.3, METEOR: 24.6, CIDEr-D: 95.1, SPICE: 17.6, ROUGE-L: 52.8}
        - name: With the penalty
          run: ${runs}/penalty
          against: Ablated
          paper: {BLEU-1: 72.0, BLEU-2: 55.1, BLEU-3: 41.5, BLEU-4: 31.4, METEOR: 24.7, CIDEr-D: 95.6, SPICE: 17.7, ROUGE-L: 53.0}
