# The site's look and its sidebar, which nbs/_quarto.yml includes. Paths start from nbs/.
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
      - api.md
      - section: The papers' six components
        contents:
          - {text: Autoencoder, href: selection/autoencoder.ipynb}
          - {text: Moment balancing, href: selection/balancing.ipynb}
          - {text: Weighted lasso, href: selection/lasso.ipynb}
          - {text: Progressive loop, href: selection/loop.ipynb}
          - {text: PNS theorem, href: pns/bounds.ipynb}
          - {text: CNN trial, href: vision/trial.ipynb}
      - section: Tutorials
        contents:
          - tutorials/population.ipynb
          - tutorials/sites.ipynb
          - tutorials/one_table.ipynb
          - tutorials/camel.ipynb
          - tutorials/own_table.ipynb
          - tutorials/paper.ipynb
          - tutorials/necessity.ipynb
          - tutorials/occlusion.ipynb
          - tutorials/extend.ipynb
      - section: Correcting for a population
        contents:
          - bias/population.ipynb
          - bias/margins.ipynb
          - bias/facts.ipynb
          - bias/rows.ipynb
          - bias/evidence.ipynb
          - bias/basis.ipynb
          - bias/calibration.ipynb
          - bias/ties.ipynb
          - bias/design.ipynb
          - bias/labels.ipynb
          - bias/selection.ipynb
          - bias/effects.ipynb
          - bias/averages.ipynb
          - bias/mean.ipynb
          - bias/groups.ipynb
          - bias/sensitivity.ipynb
          - bias/assumptions.ipynb
      - section: Other bias checks
        contents:
          - bias/environments.ipynb
          - bias/table.ipynb
          - bias/findings.ipynb
          - bias/checks.ipynb
      - section: Guide
        contents:
          - guide/choosing.ipynb
          - guide/verdicts.ipynb
          - guide/causal.ipynb
          - guide/intervals.ipynb
          - guide/columns.ipynb
          - guide/deploying.ipynb
          - guide/conditions.ipynb
          - guide/files.ipynb
          - guide/commands.ipynb
          - guide/versions.ipynb
      - section: Evidence
        contents:
          - guide/population.ipynb
          - guide/bias.ipynb
          - guide/prediction.ipynb
          - guide/defaults.ipynb
          - guide/keeping.ipynb
          - guide/performance.ipynb
          - guide/claims.ipynb
          - guide/filters.ipynb
          - guide/dogs.ipynb
          - experiments/synthetic_study.ipynb
          - experiments/transfer_study.ipynb
      - section: Reference
        contents:
          - section: Selecting and predicting
            contents:
              - selection/estimator.ipynb
              - selection/predictors.ipynb
              - selection/corrected.ipynb
              - selection/stability.ipynb
              - selection/screen.ipynb
              - experiments/comparison.ipynb
              - model/problem.ipynb
              - model/families.ipynb
              - core/errors.ipynb
          - section: PN, PS and PNS
            contents:
              - pns/table.ipynb
              - pns/model.ipynb
              - pns/row.ipynb
              - data/conditions.ipynb
              - pns/filter.ipynb
              - pns/uncertainty.ipynb
          - section: Pictures
            contents:
              - vision/results.ipynb
              - vision/maps.ipynb
              - vision/heatmaps.ipynb
              - vision/images.ipynb
              - vision/parts.ipynb
              - vision/cnn.ipynb
              - vision/exported.ipynb
              - vision/pretrained.ipynb
              - vision/animals.ipynb
          - section: Data
            contents:
              - data/reading.ipynb
              - data/synthetic.ipynb
              - data/benchmarks.ipynb
          - section: Plots and reports
            contents:
              - reporting/plots.ipynb
              - reporting/report.ipynb
              - reporting/pns_report.ipynb
              - reporting/trial_plots.ipynb
              - reporting/trial_report.ipynb
          - section: Baselines and studies
            contents:
              - baselines/base.ipynb
              - baselines/fcbf.ipynb
              - baselines/lufs.ipynb
              - baselines/bamb.ipynb
              - baselines/eemb.ipynb
              - baselines/eamb.ipynb
              - baselines/cvs.ipynb
              - experiments/studies.ipynb
              - experiments/metrics.ipynb
      - section: Internals
        contents:
          - section: The steps of a fit
            contents:
              - selection/settings.ipynb
              - selection/study.ipynb
              - selection/weighing.ipynb
              - selection/groups.ipynb
              - selection/verdicts.ipynb
              - selection/estimates.ipynb
              - selection/record.ipynb
              - selection/wording.ipynb
              - selection/result.ipynb
              - selection/models.ipynb
              - selection/restoring.ipynb
              - selection/wrapping.ipynb
          - section: The model
            contents:
              - model/rows.ipynb
              - model/regression.ipynb
              - model/variance.ipynb
              - model/penalised.ipynb
              - model/effects.ipynb
              - model/coefficients.ipynb
              - model/sample.ipynb
              - model/repeats.ipynb
              - model/search.ipynb
              - model/twins.ipynb
              - model/helpful.ipynb
              - model/scale.ipynb
              - model/linear.ipynb
          - section: Data
            contents:
              - data/columns.ipynb
              - data/encoding.ipynb
              - data/drift.ipynb
              - data/fitting.ipynb
              - data/levels.ipynb
              - data/tables.ipynb
              - data/forms.ipynb
              - data/graphs.ipynb
              - data/layout.ipynb
              - data/shapes.ipynb
              - data/sources.ipynb
              - data/values.ipynb
              - data/wild.ipynb
          - section: PN, PS and PNS
            contents:
              - pns/adjustment.ipynb
              - pns/copies.ipynb
              - pns/estimates.ipynb
              - pns/population.ipynb
              - pns/outcomes.ipynb
              - pns/features.ipynb
              - pns/changes.ipynb
              - pns/sets.ipynb
              - pns/sentences.ipynb
              - pns/summary.ipynb
              - pns/terms.ipynb
          - section: Pictures
            contents:
              - vision/arrays.ipynb
              - vision/inquiry.ipynb
              - vision/masks.ipynb
              - vision/outcomes.ipynb
              - vision/protocol.ipynb
          - section: Studies and reports
            contents:
              - experiments/methods.ipynb
              - experiments/runner.ipynb
              - experiments/scoring.ipynb
              - reporting/answer.ipynb
              - reporting/drift.ipynb
              - reporting/page.ipynb
              - reporting/population.ipynb
              - reporting/profile.ipynb
              - reporting/text.ipynb
          - section: Command line
            contents:
              - cli/common.ipynb
              - cli/demo.ipynb
              - cli/inputs.ipynb
              - cli/terminal.ipynb
              - cli/main.ipynb
              - cli/pns.ipynb
              - cli/predict.ipynb
              - cli/select.ipynb
              - cli/trial.ipynb
          - section: Core
            contents:
              - core/devices.ipynb
              - core/matrix.ipynb
              - core/tensors.ipynb
              - core/files.ipynb
              - core/resources.ipynb
              - core/words.ipynb
      - CHANGELOG.md
      - CONTRIBUTING.md
