# Table 4 of the LoopCAG paper: one model, trained at τ = 0.4 and evaluated at each τ. The paper's
# row for 0.4 disagrees with its Table 1, so only the trend can be compared.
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
  - build-supervision: {tau: 1.2}
  - build-supervision: {tau: 1.0}
  - build-supervision: {tau: 0.8}
  - build-supervision: {tau: 0.6}
  - build-supervision: {tau: 0.4}   # last, so that it stays the store's default
  - experiment:
      title: "Table 4: the length of a window"
      table: ${results}/table-4.md
      note: ${note}
      columns: [BLEU-4, METEOR, ROUGE-L, CIDEr-D, length-error]
      rows:
        - name: τ = 0.4
          run: ${runs}/loopcag
          paper: {BLEU-4: 26.9, METEOR: 25.5, ROUGE-L: 47.2, CIDEr-D: 91.7}
        - name: τ = 0.6
          run: ${runs}/loopcag
          evaluate: {tau: 0.6}
          paper: {BLEU-4: 26.7, METEOR: 25.5, ROUGE-L: 46.9, CIDEr-D: 91.1}
        - name: τ = 0.8
          run: ${runs}/loopcag
          evaluate: {tau: 0.8}
          paper: {BLEU-4: 26.1, METEOR: 25.3, ROUGE-L: 46.2, CIDEr-D: 88.3}
        - name: τ = 1.0
          run: ${runs}/loopcag
          evaluate: {tau: 1.0}
          paper: {BLEU-4: 24.8, METEOR: 24.7, ROUGE-L: 44.9, CIDEr-D: 82.4}
        - name: τ = 1.2
          run: ${runs}/loopcag
          evaluate: {tau: 1.2}
          paper: {BLEU-4: 24.1, METEOR: 24.4, ROUGE-L: 44.3, CIDEr-D: 79.1}
