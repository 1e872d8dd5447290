# The params.yaml behind the real-data results in docs/results.md. `python -m benchmarks.real_faces` links its data,
# and writes the part of this file for which there is data to params.yaml.

defaults:
  dataset: &dataset {test_list: splits/default.txt, size: 128}
  synthesis: &synthesis
    task: synthesis
    steps: 3000
    batch_size: 2
    learning_rate: 0.002
    discriminator_learning_rate: 0.001
    betas: [0.5, 0.99]
    discriminator_width: 16
  synthesis_network: &synthesis_network {widths: [64, 48, 32, 16], middle_blocks: 0, mask_width: 16, spectral_norm: false}
  synthesis_losses: &synthesis_losses {adversarial: 0.5, feature_matching: 5, perceptual: 0, pixel: 20}
  translation: &translation {task: translation, steps: 7000, learning_rate: 0.001, discriminator_learning_rate: 0.001}
  translation_network: &translation_network
    {width: 24, depth: 2, residual_blocks: 1, blend: true, late_upsampling: true, shapes: true}
  translation_losses: &translation_losses
    {reconstruction: 5, feature_matching: 0, region_matching: 80, gradient_penalty: 0.6, guidance: 20,
     classification: 0.5}
  # Age and gender change the whole face, so these runs are held less tightly to the source.
  whole_face_losses: &whole_face_losses
    {reconstruction: 5, feature_matching: 0, region_matching: 20, gradient_penalty: 0.6, guidance: 5,
     classification: 0.5, code_classification: 2}

demo: {}

parsers:
  parser: {path: models/parser}

datasets:
  mt: {<<: *dataset, layout: mt, path: data/raw/real/mt, labels: mt, size: 256}
  celebamask_hq: {<<: *dataset, layout: celebamask_hq, path: data/raw/real/celebamask_hq, labels: celebamask_hq}
  smiles:
    <<: *dataset
    layout: celebamask_hq
    path: data/raw/real/celebamask_hq
    labels: celebamask_hq
    attribute: Smiling
    size: 64
  cityscapes: {<<: *dataset, layout: cityscapes, path: data/raw/real/cityscapes, labels: cityscapes}
  utkface:
    <<: *dataset
    layout: folder
    path: data/raw/real/utkface
    labels: parser
    size: 64
    pattern: "{domain}_*"
    bins: [11, 21, 31, 41, 51]  # MORPH's five groups. Ages under 11 are left out.
    skip_faulty: true  # The images in which the parser finds no face
    terms: "UTKFace: treat it as non-commercial research only"
  tfeid:
    <<: *dataset
    layout: folder
    path: data/raw/real/tfeid
    labels: parser
    size: 64
    pattern: "*_{domain}_x/{subject}_*"
    test_share: 0.15  # It has only about 40 subjects.
    validation_share: 0.1
    skip_faulty: true
    terms: "TFEID: treat it as non-commercial research only"

runs:
  makeup: {task: makeup, dataset: mt, eval_dataset: mt, steps: 4000}
  # The paper's recipe, at the sizes and loss weights with which it learns soonest, for as long as `makeup` trains
  makeup_paper:
    task: makeup
    recipe: paper
    dataset: mt
    eval_dataset: mt
    size: 128
    steps: 1250
    learning_rate: 0.001
    network: {width: 24, residual_blocks: 1, eye_margin: 10}
    discriminator_width: 16
    losses: {cycle: 20, identity: 10, perceptual: 0, detail: 15, eyes: 0.5, lips: 4, skin: 0.2}
  faces:
    <<: *synthesis
    dataset: celebamask_hq
    eval_dataset: celebamask_hq
    network:
      <<: *synthesis_network
      style: {width: 8, channels: 48}
      levels: {skin: [1, half], hair: [1, half], earring: [1, half], background: [1, half]}
    guard: {warp: 0.07, flatten: 0.4}
    losses: {<<: *synthesis_losses}
    validation: {pictures: 48}
    judge: {steps: 1000}
  streets:
    <<: *synthesis
    dataset: cityscapes
    eval_dataset: cityscapes
    network: {<<: *synthesis_network, style: {width: 8, channels: 48}}
    losses: {<<: *synthesis_losses}
    validation: {pictures: 48}
    judge: {steps: 1000}
  parser: {task: parsing, dataset: celebamask_hq, eval_dataset: celebamask_hq, steps: 3000}
  gender:
    <<: *translation
    dataset: celebamask_hq
    eval_dataset: celebamask_hq
    size: 64
    network: {<<: *translation_network, style: {width: 8, channels: 32}, regions: parts}
    discriminator: {kind: strided, width: 32, depth: 4}
    losses: {<<: *whole_face_losses}
    validation: {pictures: 160}
    judge: {steps: 1200}
    evaluation: {styles: 3}
  age:
    <<: *translation
    dataset: utkface
    eval_dataset: utkface
    network: {<<: *translation_network, style: {width: 8, channels: 32}, regions: face_hair}
    discriminator: {kind: strided, width: 32, depth: 4}
    losses: {<<: *whole_face_losses}
    validation: {pictures: 320}
    judge: {steps: 3000}
    evaluation: {pictures: 500}
  expression:
    <<: *translation
    dataset: smiles
    eval_dataset: smiles
    network: {<<: *translation_network, style: {width: 8, channels: 32}, regions: eyes_mouth, margin: 12}
    discriminator: {kind: strided, width: 32, depth: 4}
    focus: {region: mouth}
    losses: {<<: *translation_losses}
    validation: {pictures: 320}
    judge: {steps: 1200}
    evaluation: {styles: 3}
  expression_tfeid:
    <<: *translation
    dataset: tfeid
    eval_dataset: tfeid
    steps: 4000
    network: {<<: *translation_network, style: {width: 8, channels: 32}, regions: eyes_mouth, margin: 16}
    discriminator: {kind: strided, width: 32, depth: 4}
    losses: {<<: *translation_losses, code_classification: 2}
    judge: {steps: 1200}
    evaluation: {styles: 3}
  # The two recipes at their own sizes
  recipe_fast: &recipe
    task: translation
    dataset: smiles
    eval_dataset: smiles
    steps: 1200
    learning_rate: 0.0003
    discriminator_learning_rate: 0.0003
    network: {regions: eyes_mouth, margin: 12, blend: true, shapes: true}
    focus: {region: mouth}
    losses: {<<: *translation_losses}
    validation: {every: 400, pictures: 160}
    judge: {steps: 1200}
  recipe_paper:
    <<: *recipe
    recipe: paper
    steps: 200
    learning_rate: 0.0001  # The paper's. At 0.0003 it diverges.
    discriminator_learning_rate: 0.0001
    validation: {every: 100, pictures: 160}
