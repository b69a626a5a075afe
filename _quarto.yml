# `make docs` builds the site from this file. Paths start from nbs/.
project:
  type: website
  output-dir: _docs
  resources: [katex/**, LICENSE]

format:
  html:
    theme: default # the others load fonts from the network
    css: styles.css
    toc: true
    tbl-colwidths: false
    grid: {body-width: 950px, margin-width: 200px}
    html-math-method: {method: katex, url: /katex/}

website:
  title: pcfs_nb
  page-navigation: true
  navbar:
    background: primary
    search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.ipynb
      - section: Tutorials
        contents:
          - tutorials/camel.ipynb
          - tutorials/own_table.ipynb
          - tutorials/necessity.ipynb
          - tutorials/occlusion.ipynb
          - tutorials/extend.ipynb
      - section: Guide
        contents:
          - guide/choosing.ipynb
          - guide/causal.ipynb
          - guide/intervals.ipynb
          - guide/columns.ipynb
          - guide/files.ipynb
          - guide/versions.ipynb
          - guide/commands.ipynb
      - section: Evidence
        contents:
          - guide/bias.ipynb
          - guide/prediction.ipynb
          - guide/defaults.ipynb
          - guide/performance.ipynb
          - guide/claims.ipynb
          - guide/conditions.ipynb
          - guide/filters.ipynb
          - guide/dogs.ipynb
      - section: Causal selection
        contents:
          - selection/estimator.ipynb
          - selection/predictors.ipynb
          - selection/stability.ipynb
          - selection/autoencoder.ipynb
          - selection/balancing.ipynb
          - selection/lasso.ipynb
          - selection/loop.ipynb
          - selection/screen.ipynb
          - selection/search.ipynb
          - selection/curves.ipynb
          - selection/twins.ipynb
          - selection/leaks.ipynb
          - selection/weighing.ipynb
          - selection/representations.ipynb
          - selection/groups.ipynb
          - selection/diagnostics.ipynb
          - selection/verdicts.ipynb
          - selection/wording.ipynb
          - selection/results.ipynb
          - selection/settings.ipynb
          - selection/footprint.ipynb
      - section: Bias checks
        contents:
          - bias/population.ipynb
          - bias/environments.ipynb
          - bias/table.ipynb
          - bias/findings.ipynb
          - bias/evidence.ipynb
          - bias/tilt.ipynb
          - bias/slopes.ipynb
          - bias/competition.ipynb
          - bias/sample.ipynb
      - section: The model
        contents:
          - model/problem.ipynb
          - model/families.ipynb
          - model/rows.ipynb
          - model/repeats.ipynb
          - model/effects.ipynb
          - model/coefficients.ipynb
          - model/covariance.ipynb
          - model/penalised.ipynb
          - model/newton.ipynb
          - model/solver.ipynb
          - model/linear.ipynb
          - model/fallback.ipynb
      - section: PN, PS and PNS
        contents:
          - pns/bounds.ipynb
          - pns/uncertainty.ipynb
          - pns/table.ipynb
          - pns/conditions.ipynb
          - pns/matching.ipynb
          - pns/estimates.ipynb
          - pns/wording.ipynb
          - pns/filter.ipynb
          - pns/terms.ipynb
          - pns/contrasts.ipynb
          - pns/adjustment.ipynb
          - pns/threshold.ipynb
          - pns/copies.ipynb
          - pns/summary.ipynb
      - section: Occlusion trials
        contents:
          - vision/trial.ipynb
          - vision/results.ipynb
          - vision/maps.ipynb
          - vision/heatmaps.ipynb
          - vision/overlay.ipynb
          - vision/images.ipynb
          - vision/parts.ipynb
          - vision/cnn.ipynb
          - vision/exported.ipynb
          - vision/pretrained.ipynb
          - vision/animals.ipynb
          - vision/masks.ipynb
          - vision/fills.ipynb
          - vision/outcomes.ipynb
          - vision/inquiry.ipynb
          - vision/scoring.ipynb
          - vision/arrays.ipynb
          - vision/protocol.ipynb
      - section: Data
        contents:
          - data/reading.ipynb
          - data/sources.ipynb
          - data/rows.ipynb
          - data/layout.ipynb
          - data/numbers.ipynb
          - data/values.ipynb
          - data/names.ipynb
          - data/columns.ipynb
          - data/encoding.ipynb
          - data/wild.ipynb
          - data/shapes.ipynb
          - data/selector.ipynb
          - data/synthetic.ipynb
          - data/graphs.ipynb
          - data/benchmarks.ipynb
      - section: Baselines
        contents:
          - baselines/gsquared.ipynb
          - baselines/base.ipynb
          - baselines/fcbf.ipynb
          - baselines/lufs.ipynb
          - baselines/blanket.ipynb
          - baselines/bamb.ipynb
          - baselines/eemb.ipynb
          - baselines/eamb.ipynb
          - baselines/cvs.ipynb
      - section: Experiments
        contents:
          - experiments/comparison.ipynb
          - experiments/studies.ipynb
          - experiments/metrics.ipynb
          - experiments/synthetic_study.ipynb
          - experiments/transfer_study.ipynb
          - experiments/ablation_study.ipynb
          - experiments/ranks.ipynb
          - experiments/methods.ipynb
          - experiments/environments.ipynb
          - experiments/scoring.ipynb
          - experiments/runner.ipynb
          - experiments/cache.ipynb
      - section: Plots and reports
        contents:
          - reporting/plots.ipynb
          - reporting/report.ipynb
          - reporting/pns_plots.ipynb
          - reporting/pns_report.ipynb
          - reporting/trial_plots.ipynb
          - reporting/trial_report.ipynb
          - reporting/page.ipynb
          - reporting/text.ipynb
      - section: Command line
        contents:
          - cli/main.ipynb
          - cli/common.ipynb
          - cli/demo.ipynb
          - cli/select.ipynb
          - cli/predict.ipynb
          - cli/compare.ipynb
          - cli/pns.ipynb
          - cli/trial.ipynb
          - cli/reproduce.ipynb
      - section: Core
        contents:
          - core/errors.ipynb
          - core/devices.ipynb
          - core/memory.ipynb
          - core/matrix.ipynb
          - core/parallel.ipynb
          - core/progress.ipynb
          - core/files.ipynb
      - CONTRIBUTING.md
