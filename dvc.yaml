# Each stage lists every project module that it imports; tests/stages/test_dependencies.py holds it to that.
# The last five lines of each list are what reading params.yaml imports.
stages:
  check:
    desc: Refuse a faulty params.yaml before any other stage works.
    cmd: python -m stages.check
    deps: [
      stages/check.py,
      stages/__init__.py, stages/params, stages/paths.py,
      dranmodel/__init__.py, dranmodel/errors.py, dranmodel/files.py, dranmodel/recipes.py, dranmodel/regions, dranmodel/settings.py,
      dranmodel/backbones/__init__.py, dranmodel/backbones/catalogue.py,
      dranmodel/makeup/__init__.py, dranmodel/makeup/config.py, dranmodel/parsing/__init__.py, dranmodel/parsing/config.py,
      dranmodel/synthesis/__init__.py, dranmodel/synthesis/config.py, dranmodel/translation/__init__.py, dranmodel/translation/config.py,
    ]
    params: [demo, parsers, datasets, runs]
    outs: [build/checked, build/wanted-weights]

  pretrained:
    desc: Download the pinned pretrained weights. No other stage downloads anything.
    cmd: python -m stages.pretrained
    deps: [
      build/checked, build/wanted-weights, stages/pretrained.py, stages/check.py,
      stages/__init__.py, stages/params, stages/paths.py,
      dranmodel/__init__.py, dranmodel/errors.py, dranmodel/files.py, dranmodel/recipes.py, dranmodel/regions, dranmodel/settings.py,
      dranmodel/backbones/__init__.py, dranmodel/backbones/catalogue.py,
      dranmodel/makeup/__init__.py, dranmodel/makeup/config.py, dranmodel/parsing/__init__.py, dranmodel/parsing/config.py,
      dranmodel/synthesis/__init__.py, dranmodel/synthesis/config.py, dranmodel/translation/__init__.py, dranmodel/translation/config.py,
    ]
    params: [parsers]
    outs: [pretrained]

  draw:
    foreach: ${demo}
    do:
      desc: Draw demo data in a real dataset's file layout.
      cmd: python -m stages.draw ${key}
      deps: [
        build/checked,
        stages/draw.py, stages/command.py, stages/demo, stages/parallel.py, dranmodel/progress.py, stages/sources,
        dranmodel/photos,
        stages/__init__.py, stages/params, stages/paths.py,
        dranmodel/__init__.py, dranmodel/errors.py, dranmodel/files.py, dranmodel/recipes.py, dranmodel/regions, dranmodel/settings.py,
        dranmodel/backbones/__init__.py, dranmodel/backbones/catalogue.py,
        dranmodel/makeup/__init__.py, dranmodel/makeup/config.py, dranmodel/parsing/__init__.py, dranmodel/parsing/config.py,
        dranmodel/synthesis/__init__.py, dranmodel/synthesis/config.py, dranmodel/translation/__init__.py, dranmodel/translation/config.py,
      ]
      params: ["demo.${key}"]
      outs: ["data/demo/${key}"]

  labeller:
    foreach: ${parsers}
    do:
      desc: Record a parser's version, so that only the datasets that it labels depend on it.
      cmd: python -m stages.labeller ${key}
      deps: [
        build/checked, "${item.path}", stages/labeller.py, stages/command.py,
        stages/__init__.py, stages/params, stages/paths.py,
        dranmodel/__init__.py, dranmodel/errors.py, dranmodel/files.py, dranmodel/recipes.py, dranmodel/regions, dranmodel/settings.py,
        dranmodel/backbones/__init__.py, dranmodel/backbones/catalogue.py,
        dranmodel/makeup/__init__.py, dranmodel/makeup/config.py, dranmodel/parsing/__init__.py, dranmodel/parsing/config.py,
        dranmodel/synthesis/__init__.py, dranmodel/synthesis/config.py, dranmodel/translation/__init__.py, dranmodel/translation/config.py,
      ]
      params: ["parsers.${key}"]
      outs:
        - labels/${key}.json: {cache: false}

  shard:
    foreach: ${datasets}
    do:
      desc: Turn raw files into WebDataset tars, a manifest and a data card.
      cmd: python -m stages.shard ${key}
      deps: [
        build/checked, "${item.path}", "${item.test_list}", "labels/${item.labels}.json",
        stages/shard.py, stages/cards, stages/command.py, stages/fingerprint.py, stages/labeller.py,
        stages/parallel.py, dranmodel/progress.py, stages/shards, stages/sources,
        dranmodel/api/__init__.py, dranmodel/api/parsing.py, dranmodel/backbones, dranmodel/layers/__init__.py,
        dranmodel/layers/blocks.py, dranmodel/parsing, dranmodel/photos, dranmodel/precision.py, dranmodel/store,
        dranmodel/replay.py, dranmodel/weights.py,
        stages/__init__.py, stages/params, stages/paths.py,
        dranmodel/__init__.py, dranmodel/errors.py, dranmodel/files.py, dranmodel/recipes.py, dranmodel/regions, dranmodel/settings.py,
        dranmodel/backbones/__init__.py, dranmodel/backbones/catalogue.py,
        dranmodel/makeup/__init__.py, dranmodel/makeup/config.py, dranmodel/parsing/__init__.py, dranmodel/parsing/config.py,
        dranmodel/synthesis/__init__.py, dranmodel/synthesis/config.py, dranmodel/translation/__init__.py, dranmodel/translation/config.py,
      ]
      params: ["datasets.${key}"]
      # Without `persist`, DVC would delete these before it finds that the raw folder is missing.
      outs:
        - data/shards/${key}: {persist: true}
      metrics:
        - metrics/datasets/${key}.json: {persist: true, cache: false}
      plots:
        - reports/datasets/${key}/contact_sheet.png: {persist: true}
        - reports/datasets/${key}/coverage.csv: {persist: true, template: bar_horizontal, x: photos, y: region}

  judge:
    foreach: ${runs}
    do:
      desc: Train the parser or classifier that scores a run. It is kept while its data and settings stay the same.
      cmd: python -m stages.judge ${key}
      deps: [
        build/checked, pretrained/resnet18.safetensors, "data/shards/${item.dataset}",
        stages/judge.py, stages/charts.py, stages/cluster, stages/command.py, stages/fingerprint.py, stages/jobs.py,
        stages/live.py, stages/measuring.py, stages/parents.py, stages/versions.py, dranmodel/progress.py, stages/shards,
        dranmodel/backbones, dranmodel/classification, dranmodel/layers, dranmodel/losses, dranmodel/metrics,
        dranmodel/parsing, dranmodel/photos, dranmodel/precision.py, dranmodel/store, dranmodel/training,
        dranmodel/replay.py, dranmodel/weights.py, dranmodel/workers.py,
        stages/__init__.py, stages/params, stages/paths.py,
        dranmodel/__init__.py, dranmodel/errors.py, dranmodel/files.py, dranmodel/recipes.py, dranmodel/regions, dranmodel/settings.py,
        dranmodel/backbones/__init__.py, dranmodel/backbones/catalogue.py,
        dranmodel/makeup/__init__.py, dranmodel/makeup/config.py, dranmodel/parsing/__init__.py, dranmodel/parsing/config.py,
        dranmodel/synthesis/__init__.py, dranmodel/synthesis/config.py, dranmodel/translation/__init__.py, dranmodel/translation/config.py,
      ]
      params: ["runs.${key}"]
      outs:
        - judges/${key}: {persist: true}

  train:
    foreach: ${runs}
    do:
      desc: Train on Ray. Checkpoints lie outside the outputs, so an interrupted run continues.
      cmd: python -m stages.train ${key}
      deps: [
        build/checked, pretrained/resnet18.safetensors, pretrained/vgg16.safetensors,
        "data/shards/${item.dataset}", "judges/${key}", "dranmodel/${item.task}",
        stages/train.py, stages/charts.py, stages/cluster, stages/command.py, stages/fingerprint.py, stages/jobs.py,
        stages/live.py, stages/measuring.py, stages/parents.py, stages/versions.py, dranmodel/progress.py, stages/shards,
        dranmodel/backbones, dranmodel/classification, dranmodel/layers, dranmodel/losses, dranmodel/metrics,
        dranmodel/parsing/apply.py, dranmodel/parsing/networks.py, dranmodel/photos, dranmodel/precision.py,
        dranmodel/replay.py, dranmodel/store, dranmodel/training, dranmodel/weights.py, dranmodel/workers.py,
        stages/__init__.py, stages/params, stages/paths.py,
        dranmodel/__init__.py, dranmodel/errors.py, dranmodel/files.py, dranmodel/recipes.py, dranmodel/regions, dranmodel/settings.py,
        dranmodel/backbones/__init__.py, dranmodel/backbones/catalogue.py,
        dranmodel/makeup/__init__.py, dranmodel/makeup/config.py, dranmodel/parsing/__init__.py, dranmodel/parsing/config.py,
        dranmodel/synthesis/__init__.py, dranmodel/synthesis/config.py, dranmodel/translation/__init__.py, dranmodel/translation/config.py,
      ]
      params: ["runs.${key}"]
      outs: ["models/${key}"]
      metrics:
        - metrics/validation/${key}.json: {cache: false}
      plots:
        - reports/${key}/training: {x: step}

  evaluate:
    foreach: ${runs}
    do:
      desc: Score a model on the test split.
      cmd: python -m stages.evaluate ${key}
      deps: [
        build/checked, pretrained, splits, "models/${key}", "judges/${key}", "dranmodel/${item.task}",
        "data/shards/${item.eval_dataset}", "data/shards/${item.dataset}/manifest.parquet",
        stages/evaluate.py, stages/cluster, stages/command.py, stages/held_out.py, stages/measuring.py,
        dranmodel/progress.py, stages/scoring.py, stages/shards, stages/sources, stages/summary.py,
        dranmodel/backbones, dranmodel/classification, dranmodel/layers, dranmodel/losses, dranmodel/metrics,
        dranmodel/parsing/apply.py, dranmodel/parsing/networks.py, dranmodel/photos, dranmodel/precision.py,
        dranmodel/store, dranmodel/training/__init__.py, dranmodel/training/checkpoints.py, dranmodel/weights.py,
        dranmodel/training/augment.py, dranmodel/training/objective.py,
        dranmodel/replay.py, dranmodel/workers.py,
        stages/__init__.py, stages/params, stages/paths.py,
        dranmodel/__init__.py, dranmodel/errors.py, dranmodel/files.py, dranmodel/recipes.py, dranmodel/regions, dranmodel/settings.py,
        dranmodel/backbones/__init__.py, dranmodel/backbones/catalogue.py,
        dranmodel/makeup/__init__.py, dranmodel/makeup/config.py, dranmodel/parsing/__init__.py, dranmodel/parsing/config.py,
        dranmodel/synthesis/__init__.py, dranmodel/synthesis/config.py, dranmodel/translation/__init__.py, dranmodel/translation/config.py,
      ]
      params: ["runs.${key}"]
      metrics:
        - metrics/${key}.json: {cache: false}
      plots:
        - reports/${key}/evaluation: {template: bar_horizontal, x: value, y: score}

  report:
    desc: Put every run's scores, curves and pictures on one offline page.
    cmd: python -m stages.report
    # A run's metrics name its model's version, so they change whenever its pictures do.
    deps: [
      build/checked, metrics, stages/report.py, stages/page, stages/summary.py,
      stages/__init__.py, stages/params, stages/paths.py,
      dranmodel/__init__.py, dranmodel/errors.py, dranmodel/files.py, dranmodel/recipes.py, dranmodel/regions, dranmodel/settings.py,
      dranmodel/backbones/__init__.py, dranmodel/backbones/catalogue.py,
      dranmodel/makeup/__init__.py, dranmodel/makeup/config.py, dranmodel/parsing/__init__.py, dranmodel/parsing/config.py,
      dranmodel/synthesis/__init__.py, dranmodel/synthesis/config.py, dranmodel/translation/__init__.py, dranmodel/translation/config.py,
    ]
    params: [runs]
    outs: [reports/index.html]

# What `python -m pipelines register` can give versions. It adds other runs and datasets itself.
artifacts:
  makeup: {type: model, path: models/makeup}
  faces: {type: model, path: models/faces}
  streets: {type: model, path: models/streets}
  age: {type: model, path: models/age}
  expression: {type: model, path: models/expression}
  gender: {type: model, path: models/gender}
  parser: {type: model, path: models/parser}
  mt-shards: {type: dataset, path: data/shards/mt}
  mc-shards: {type: dataset, path: data/shards/mc}
  celebamask_hq-shards: {type: dataset, path: data/shards/celebamask_hq}
  cityscapes-shards: {type: dataset, path: data/shards/cityscapes}
  morph-shards: {type: dataset, path: data/shards/morph}
  rafd-shards: {type: dataset, path: data/shards/rafd}
