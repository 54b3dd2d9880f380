# What each part of our own model is worth. It is scored on images held out of the training split,
# so that the validation split is left for comparison.yaml.
variables:
  corpus: replay
  size: -small
  store: stores/${corpus}
  runs: runs/${corpus}/ablation
  results: results/${corpus}
  note: Traces and features are simulated.
  plain: {decode.word_penalty: 0, decode.phrase_penalty: 0, decode.whole_sentences: false}
store: ${store}
train:
  preset: loopcag${size}
  tau: 0.4
  set: {data.holdout: 0.15}
evaluate:
  split: holdout
steps:
  - include: ${corpus}-store
  - experiment:
      title: What each part is worth
      table: ${results}/ablation.md
      note: ${note}
      columns:
        [BLEU-4, METEOR, ROUGE-L, CIDEr-D, length-error, order-following, grounding, fragments,
         repetition]
      rows:
        - name: LoopCAG
          run: ${runs}/loopcag
        - name: + pooling
          run: ${runs}/pooling
          set: {model.pooling: true}
          against: LoopCAG
        - name: + clock, 10% of traces dropped
          run: ${runs}/tracecap
          preset: tracecap${size}
          evaluate: {checkpoint: likelihood, set: "${plain}"}
          against: + pooling
        - name: + self-critical steps
          run: ${runs}/tracecap
          evaluate: {set: "${plain}"}
          against: + clock, 10% of traces dropped
        - name: + rules against repeats and fragments
          run: ${runs}/tracecap
          against: + self-critical steps
