//! How well a run did: the optimum's time over the best that it had found.

use super::Run;
use crate::recording::Recording;
use crate::space::Config;

/// One run's progress.
pub struct Curve {
    /// After each trial: the simulated milliseconds so far, and the score.
    points: Vec<(f64, f64)>,
    pub winner: Option<(Config, f64)>,
}

impl Recording {
    pub fn optimum(&self) -> Option<f64> {
        self.records().filter_map(|record| record.time.ok()).reduce(f64::min)
    }

    /// What random search is expected to score after 1, 2, .. `most` trials.
    pub fn random_scores(&self, most: usize) -> Vec<f64> {
        let optimum = self.optimum().unwrap_or(0.0);
        let mut scores: Vec<_> = self.records().map(|record| record.time.map_or(0.0, |time| optimum / time)).collect();
        scores.sort_by(|a, b| b.total_cmp(a));
        let expected = |trials: usize| {
            // Going down the ranks, with the chance that no better one was drawn.
            let chances = (0..scores.len()).scan(1.0, |none_yet, rank| {
                let chance = *none_yet * (trials as f64 / (scores.len() - rank) as f64).min(1.0);
                *none_yet -= chance;
                Some(chance)
            });
            chances.zip(&scores).map(|(chance, score)| chance * score).sum()
        };
        (1..=most).map(expected).collect()
    }
}

impl Curve {
    pub fn of(run: &Run, recording: &Recording) -> Self {
        let (optimum, mut curve, mut spent) =
            (recording.optimum().unwrap_or(0.0), Self { points: Vec::new(), winner: None }, 0.0);
        for (config, record) in run.tried.iter().filter_map(|&config| Some((config, recording.record(config)?))) {
            if let Some(time) = record.time.ok().filter(|&time| curve.winner.is_none_or(|(_, best)| time < best)) {
                curve.winner = Some((config, time));
            }
            spent += record.cost();
            curve.points.push((spent, curve.winner.map_or(0.0, |(_, best)| optimum / best)));
        }
        curve
    }

    pub fn after_trials(&self, trials: usize) -> f64 {
        self.points[..trials.min(self.points.len())].last().map_or(0.0, |(_, score)| *score)
    }

    pub fn after_milliseconds(&self, milliseconds: f64) -> f64 {
        self.after_trials(self.points.partition_point(|(spent, _)| *spent <= milliseconds))
    }

    pub fn milliseconds(&self) -> f64 {
        self.points.last().map_or(0.0, |(spent, _)| *spent)
    }
}
