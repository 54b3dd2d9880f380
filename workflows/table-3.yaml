# Table 3 of the LoopCAG paper: sentences, with their traces, in reverse order.
# It shares runs with tables-1-2.yaml.
#
# On the replay corpus as it stands. For the real LN-COCO, add
#   --var corpus=ln-coco --var preset=loopcag --var note=
variables:
  corpus: replay
  preset: loopcag-small
  store: stores/${corpus}
  runs: runs/${corpus}
  results: results/${corpus}
  note: Traces and features are simulated, so these scores compare rows with each other, and not with the paper's, which are of the real LN-COCO.
store: ${store}
train:
  preset: ${preset}
  tau: 0.4
steps:
  - include: ${corpus}-store
  - experiment:
      title: "Table 3: reversed in training, in evaluation, or both"
      table: ${results}/table-3.md
      note: ${note}
      columns: [BLEU-1, BLEU-4, METEOR, ROUGE-L, CIDEr-D, order-following]
      rows:
        - name: Baseline, reversed in evaluation
          run: ${runs}/baseline
          set: {model.trace: false, loss.guidance: 0}
          evaluate: {reverse: true}
          paper: {BLEU-1: 36.0, BLEU-4: 10.1, METEOR: 16.3, ROUGE-L: 28.7, CIDEr-D: 29.1}
        - name: +Trace, reversed in evaluation
          run: ${runs}/trace
          set: {loss.guidance: 0, loss.contrastive: 0}
          evaluate: {reverse: true}
          paper: {BLEU-1: 50.8, BLEU-4: 15.5, METEOR: 19.9, ROUGE-L: 33.2, CIDEr-D: 43.4}
        - name: +Trace, reversed in training
          run: ${runs}/trace-reversed
          set: {loss.guidance: 0, loss.contrastive: 0, data.reverse: true}
          paper: {BLEU-1: 50.2, BLEU-4: 16.4, METEOR: 20.1, ROUGE-L: 36.4, CIDEr-D: 45.2}
        - name: +Trace, reversed in both
          run: ${runs}/trace-reversed
          evaluate: {reverse: true}
          paper: {BLEU-1: 53.4, BLEU-4: 19.6, METEOR: 21.6, ROUGE-L: 38.2, CIDEr-D: 55.1}
        - name: LoopCAG, reversed in evaluation
          run: ${runs}/loopcag
          evaluate: {reverse: true}
          paper: {BLEU-1: 53.7, BLEU-4: 18.6, METEOR: 21.7, ROUGE-L: 34.6, CIDEr-D: 52.2}
        - name: LoopCAG + shuffling, reversed in evaluation
          run: ${runs}/loopcag-shuffled
          set: {data.shuffle_sentences: 0.5}
          evaluate: {reverse: true}
