# What the plain clock, the search rules and the rewards are worth, on the replay corpus. It is scored
# on images held out of the training split, so that the validation split is left for comparison.yaml.
variables:
  store: stores/replay
  runs: runs/replay/ablation
  results: results/replay
  likelihood: {train.steps: 2990, train.self_critical: 0}   # the preset's first 92%
  order: {train.steps: 260, train.self_critical: 1}         # and the rest
  cider: {train.steps: 260, train.self_critical: 1, train.order_reward: 0}
  greedy: {decode.beam: 1, decode.word_penalty: 0.5}
store: ${store}
train:
  preset: tracecap-small
  tau: 0.4
  set: {data.holdout: 0.15, model.pace: false, model.pointing: false}
evaluate:
  split: holdout
steps:
  - include: replay-store
  - train:
      run: ${runs}/clock-seed0
      set: ${likelihood}
  - train:
      run: ${runs}/cider-seed0
      init-from: ${runs}/clock-seed0
      set: ${cider}
  - train:
      run: ${runs}/order-seed0
      init-from: ${runs}/clock-seed0
      set: ${order}
  - experiment:
      title: What each part is worth
      table: ${results}/ablation.md
      note: Traces and features are simulated.
      columns:
        [BLEU-4, METEOR, ROUGE-L, CIDEr-D, length-error, order-following, grounding, fragments,
         repetition]
      rows:
        - name: LoopCAG
          run: ${runs}/loopcag
          preset: loopcag-small
        - name: + clock
          run: ${runs}/clock
          set: ${likelihood}
          evaluate:
            set:
              {decode.beam: 1, decode.word_penalty: 0, decode.phrase_penalty: 0,
               decode.whole_sentences: false}
          against: LoopCAG
        - name: + search rules
          run: ${runs}/clock
          evaluate:
            set: ${greedy}
          against: + clock
        - name: + CIDEr-D reward
          run: ${runs}/cider
          set: ${cider}
          evaluate:
            set: ${greedy}
          against: + search rules
        - name: + order reward
          run: ${runs}/order
          set: ${order}
          evaluate:
            set: ${greedy}
          against: + CIDEr-D reward
