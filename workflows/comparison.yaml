# Our own model against LoopCAG, on the validation split. It shares runs with tables-1-2.yaml.
#
# On the replay corpus as it stands. For the real LN-COCO, add
#   --var corpus=ln-coco --var preset=tracecap --var baseline=loopcag --var note=
variables:
  corpus: replay
  preset: tracecap-small
  baseline: loopcag-small
  store: stores/${corpus}
  runs: runs/${corpus}
  results: results/${corpus}
  note: Traces and features are simulated.
store: ${store}
train:
  preset: ${preset}
  tau: 0.4
steps:
  - include: ${corpus}-store
  - experiment:
      title: Our model against LoopCAG
      table: ${results}/comparison.md
      note: ${note}
      seeds: [0, 1]
      columns:
        [BLEU-4, METEOR, ROUGE-L, CIDEr-D, length-error, order-following, grounding, fragments,
         repetition]
      rows:
        - name: LoopCAG
          run: ${runs}/loopcag
          preset: ${baseline}
        - name: LoopCAG, with our beams
          run: ${runs}/loopcag
          preset: ${baseline}
          evaluate:
            set: {decode.beam: 3, decode.length_penalty: 1}
        - name: Ours, with LoopCAG's training and decoding
          run: ${runs}/tracecap
          evaluate:
            checkpoint: likelihood
            set:
              {decode.beam: 1, decode.word_penalty: 0, decode.phrase_penalty: 0,
               decode.whole_sentences: false}
          against: LoopCAG
        - name: Ours
          run: ${runs}/tracecap
          against: LoopCAG
        - name: Ours, reversed
          run: ${runs}/tracecap
          evaluate: {reverse: true}
