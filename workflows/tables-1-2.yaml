# Tables 1 and 2 of the LoopCAG paper: what the trace, guidance (AG) and contrast (C) each add.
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
      title: "Tables 1 and 2: the trace, attention guidance and contrast"
      table: ${results}/tables-1-2.md
      note: ${note}
      seeds: [0, 1]
      columns:
        [BLEU-1, BLEU-4, METEOR, ROUGE-L, ROUGE-1-F1, ROUGE-1-F1-unclipped, CIDEr-D, length-error,
         order-following, grounding]
      rows:
        - name: Baseline
          run: ${runs}/baseline
          set: {model.trace: false, loss.guidance: 0}
          paper: {BLEU-1: 36.0, BLEU-4: 10.3, METEOR: 16.4, ROUGE-L: 34.1, ROUGE-1-F1-unclipped: 54.0, CIDEr-D: 29.5}
        - name: +AG
          run: ${runs}/guidance
          set: {model.trace: false}
          against: Baseline
          paper: {BLEU-1: 37.4, BLEU-4: 10.5, METEOR: 16.6, ROUGE-L: 34.7, ROUGE-1-F1-unclipped: 55.5, CIDEr-D: 30.1}
        - name: +Trace
          run: ${runs}/trace
          set: {loss.guidance: 0, loss.contrastive: 0}
          against: Baseline
          paper: {BLEU-1: 55.4, BLEU-4: 25.0, METEOR: 25.2, ROUGE-L: 49.0, ROUGE-1-F1-unclipped: 68.1, CIDEr-D: 107.9}
        - name: +Trace+C
          run: ${runs}/trace-contrast
          set: {loss.guidance: 0}
          against: +Trace
          paper: {BLEU-1: 56.7, BLEU-4: 26.4, METEOR: 25.9, ROUGE-L: 50.1, ROUGE-1-F1-unclipped: 69.3, CIDEr-D: 113.6}
        - name: LoopCAG
          run: ${runs}/loopcag
          against: +Trace
          paper: {BLEU-1: 57.2, BLEU-4: 27.0, METEOR: 26.0, ROUGE-L: 50.3, ROUGE-1-F1-unclipped: 69.8, CIDEr-D: 114.0}
        # Not in the paper. It has its own row, so that its effect is not credited to contrast.
        - name: LoopCAG + shuffling
          run: ${runs}/loopcag-shuffled
          set: {data.shuffle_sentences: 0.5}
          against: LoopCAG
