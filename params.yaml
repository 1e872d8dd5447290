# The one configuration; docs/parameters.md lists every key. As committed it is the demo: small networks on drawn data.

defaults:
  # DVC needs these keys in every entry. `unset` ones are refused with a clear message.
  dataset: &dataset {path: unset, labels: unset, test_list: splits/default.txt}
  run: &run {task: unset, dataset: unset, eval_dataset: unset}
  # Networks and losses that learn in a minute or two. Each run merges them into mappings of its own, because
  # `dvc exp run --set-param` loses or spreads a change to a mapping that runs share.
  synthesis: &synthesis
    {task: synthesis, batch_size: 2, learning_rate: 0.002, discriminator_learning_rate: 0.001, betas: [0.5, 0.99],
     discriminator_width: 8}
  synthesis_network: &synthesis_network {widths: [32, 24, 16], middle_blocks: 0, mask_width: 16, spectral_norm: false}
  synthesis_losses: &synthesis_losses {adversarial: 0.2, feature_matching: 2, perceptual: 0, pixel: 20}
  translation: &translation
    {task: translation, learning_rate: 0.002, discriminator_learning_rate: 0.002, betas: [0.5, 0.99]}
  rft_network: &rft_network {width: 16, depth: 2, residual_blocks: 1, blend: true, late_upsampling: true}
  rft_losses: &rft_losses
    {adversarial: 0.3, region_matching: 4, gradient_penalty: 0, guidance: 80, classification: 0.3,
     code_classification: 2}

demo:
  mt: {layout: mt, photos: 600}
  mc: {layout: mc, photos: 24}
  celebamask_hq: {layout: celebamask_hq, photos: 600}
  cityscapes: {layout: cityscapes, photos: 200}
  morph: {layout: morph, photos: 480}
  rafd: {layout: rafd, photos: 640}

parsers:
  parser: {path: models/parser}

datasets:
  mt:
    <<: *dataset
    layout: mt
    path: data/demo/mt
    labels: mt
    size: 128
    test_list: splits/default.txt
  mc:
    <<: *dataset
    layout: mc
    path: data/demo/mc
    labels: parser
    size: 128
  celebamask_hq:
    <<: *dataset
    layout: celebamask_hq
    path: data/demo/celebamask_hq
    labels: celebamask_hq
    size: 128
  cityscapes:
    <<: *dataset
    layout: cityscapes
    path: data/demo/cityscapes
    labels: cityscapes
    size: 64
  morph:
    <<: *dataset
    layout: morph
    path: data/demo/morph
    labels: parser
    size: 64
  rafd:
    <<: *dataset
    layout: rafd
    path: data/demo/rafd
    labels: parser
    size: 64

runs:
  makeup:
    <<: *run
    task: makeup
    dataset: mt
    eval_dataset: mt
    steps: 1000
    batch_size: 1
    seed: 0
    checkpoint_every: 500
    validation: {every: 250, pictures: 32}
    network: {atlas_width: 80}
  faces:
    <<: [*synthesis, *run]
    dataset: celebamask_hq
    eval_dataset: celebamask_hq
    size: 64
    steps: 750
    network: {<<: *synthesis_network, style: {width: 8, channels: 32}}
    losses: {<<: *synthesis_losses}
    validation: {every: 250, pictures: 16}
    judge: {steps: 200}
  streets:
    <<: [*synthesis, *run]
    dataset: cityscapes
    eval_dataset: cityscapes
    steps: 500
    network: {<<: *synthesis_network, style: {width: 8, channels: 32}}
    losses: {<<: *synthesis_losses}
    validation: {every: 250, pictures: 16}
    judge: {steps: 200}
  age:
    <<: [*translation, *run]
    dataset: morph
    eval_dataset: morph
    steps: 1200
    network: {<<: *rft_network, style: {width: 8, channels: 32}, regions: face_hair}
    discriminator: {kind: strided, width: 16, depth: 4}
    losses: {<<: *rft_losses}
    validation: {every: 300, pictures: 64}
  expression:
    <<: [*translation, *run]
    dataset: rafd
    eval_dataset: rafd
    steps: 1500
    judge: {steps: 600}
    evaluation: {pictures: 24}
    network: {<<: *rft_network, style: {width: 8, channels: 32}, regions: eyes_mouth, margin: 16}
    discriminator: {kind: strided, width: 16, depth: 4}
    losses: {<<: *rft_losses}
    validation: {every: 300, pictures: 64}
  gender:
    <<: [*translation, *run]
    dataset: celebamask_hq
    eval_dataset: celebamask_hq
    size: 64
    steps: 1200
    network: {<<: *rft_network, style: {width: 8, channels: 32}, regions: parts}
    discriminator: {kind: strided, width: 16, depth: 4}
    losses: {<<: *rft_losses}
    validation: {every: 300, pictures: 64}
  parser:
    <<: *run
    task: parsing
    dataset: celebamask_hq
    eval_dataset: celebamask_hq
    steps: 400
    batch_size: 8
    seed: 0
    checkpoint_every: 200
    validation: {every: 200, pictures: 32}

cluster:
  address: local
  workers: 1
