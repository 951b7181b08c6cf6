//! `cargo ktune replay`

use crate::cli::{ReplayArgs, ReplayShapesArgs};
use crate::error::{Exit, Result};
use crate::evaluate::Status;
use crate::recording::{self, Recording};
use crate::replay::shapes::Table;
use crate::replay::{Curve, Replay, Run};
use crate::search::strategy::Options;
use crate::ui::{Progress, Shell, count, duration};
use ktune_learn::{Effort, LEAST_SHAPES};
use serde_json::json;

/// Scores are reported at these shares of the budget.
const CHECKPOINTS: [f64; 3] = [0.25, 0.5, 1.0];

/// One strategy on one recording, as means over the repeats.
#[derive(Clone, Default)]
struct Row {
    by_trials: [f64; 3],
    by_time: [f64; 3],
    trials: f64,
    simulated_ms: f64,
    thinking_ms: f64,
}

pub fn run(args: &ReplayArgs, shell: &Shell) -> Result {
    let strategies = Options::of_each(&args.strategy, &args.search.strategy_option)?;
    let (recordings, hints) =
        (recording::read_all(&args.recordings, shell)?, recording::read_all(&args.search.hint, shell)?);
    if let Some(useless) = recordings.iter().find(|recording| recording.optimum().is_none()) {
        return Err(Exit::Project
            .error(format!("{}: every trial failed, so there is no optimum to score against", useless.label)));
    }
    let progress = Progress::start(shell, "Replaying", recordings.len() * strategies.len(), None);
    let mut all_runs = Vec::new();
    for recording in &recordings {
        shell.status(
            "Replaying",
            format_args!("{}: {}", recording.label, count(recording.records().len(), "configuration")),
        );
        shell.event(|| json!({"event": "space", "total": recording.space.total(), "valid": recording.space.count(), "recording": recording.label}));
        for options in &strategies {
            let (setup, budget) = args.search.setup(&recording.space, options, &hints, shell)?;
            let runs = Replay { recording, setup, budget, time_limit: args.search.time_limit }
                .repeats(args.repeats.get(), args.jobs)?;
            runs.iter().enumerate().for_each(|(repeat, run)| report(recording, options, repeat, run, shell));
            all_runs.push((recording, options.entry.name, runs));
            progress.advance(true);
        }
    }
    drop(progress);
    let longest = all_runs.iter().flat_map(|(.., runs)| runs).map(|run| run.tried.len()).max().unwrap_or(1);
    compare(args, &all_runs, args.search.max_evals.map_or(longest, usize::from), shell);
    Ok(())
}

pub fn shapes(args: &ReplayShapesArgs, shell: &Shell) -> Result {
    let table = Table::of(&recording::read(&args.recording, shell)?)?;
    if !(LEAST_SHAPES..table.truth.len()).contains(&args.tuned.get()) {
        return Err(Exit::Usage.error(format!(
            "`--tuned` must be {LEAST_SHAPES} or more, and leave some of the {} shapes",
            table.truth.len()
        )));
    }
    let effort = Effort { evaluations: args.max_evals.map(usize::from), searches: None, most_members: 16 };
    for outcome in ktune_learn::parallel::map(args.repeats.get(), None, |seed| {
        table.replay(args.tuned.get(), effort, seed as u64, 150)
    })? {
        shell.event(|| json!({"event": "shapes", "outcome": outcome}));
    }
    Ok(())
}

fn report(recording: &Recording, options: &Options, repeat: usize, run: &Run, shell: &Shell) {
    let event = |event: &str, config| {
        let time = recording.record(config).map_or(Err(Status::LaunchError), |record| record.time);
        json!({
            "event": event, "site": recording.about.kernel, "case": recording.about.case, "config": recording.space.values(config),
            "status": time.err().unwrap_or(Status::Ok), "time_ms": time.ok(), "cached": false, "repeat": repeat,
            "strategy": options.entry.name, "recording": recording.label,
        })
    };
    run.tried.iter().for_each(|&config| shell.event(|| event("trial", config)));
    if let Some((winner, time)) = Curve::of(run, recording).winner {
        shell.detail("Found", format_args!("{}: {}", recording.space.describe(winner), duration(time)));
        shell.event(|| {
            let mut winner = event("winner", winner);
            (winner["default_time_ms"], winner["score"]) =
                (json!(null), json!(recording.optimum().map(|optimum| optimum / time)));
            winner
        });
    }
}

fn compare(args: &ReplayArgs, all_runs: &[(&Recording, &str, Vec<Run>)], trials: usize, shell: &Shell) {
    let at_trials = CHECKPOINTS.map(|share| (share * trials as f64).ceil() as usize);
    let (mut rows, mut table) = (Vec::new(), Vec::new());
    for (recording, strategy, runs) in all_runs {
        // The same for every strategy: what the budget costs at the recording's mean price.
        let usual = trials as f64 * recording.records().map(|record| record.cost()).sum::<f64>()
            / recording.records().len() as f64;
        let horizon = args.search.time_limit.map_or(usual, |limit| limit.as_secs_f64() * 1e3);
        let at_times = CHECKPOINTS.map(|share| share * horizon);
        let of_run = |run: &Run| {
            let (curve, tried) = (Curve::of(run, recording), run.tried.len() as f64);
            Row {
                by_trials: at_trials.map(|trials| curve.after_trials(trials)),
                by_time: at_times.map(|time| curve.after_milliseconds(time)),
                trials: tried,
                simulated_ms: curve.milliseconds(),
                thinking_ms: run.thinking.as_secs_f64() * 1e3 / tried.max(1.0),
            }
        };
        let row = Row::mean(&runs.iter().map(of_run).collect::<Vec<_>>());
        shell.event(|| {
            json!({
                "event": "score", "recording": recording.label, "strategy": strategy, "at_evals": at_trials, "score_by_evals": row.by_trials,
                "at_ms": at_times, "score_by_time": row.by_time, "evals": row.trials, "simulated_ms": row.simulated_ms, "ms_per_proposal": row.thinking_ms,
            })
        });
        table.push(row.cells(&recording.label, strategy, duration(horizon)));
        rows.push((*strategy, row));
    }
    for strategy in args.strategy.iter().filter(|_| rows.len() > args.strategy.len()) {
        let own: Vec<_> = rows.iter().filter(|(name, _)| name == strategy).map(|(_, row)| row.clone()).collect();
        table.push(Row::mean(&own).cells("mean", strategy, String::new()));
    }
    let [few, more, all] = at_trials.map(|trials| format!("at {trials}"));
    let header = [
        "recording",
        "strategy",
        &few,
        &more,
        &all,
        "T",
        "at T/4",
        "at T/2",
        "at T",
        "trials",
        "simulated",
        "own time per trial",
    ];
    shell.table(
        &format!(
            "Optimum over best found, by trials and by simulated time: mean of {}",
            count(args.repeats.get(), "repeat")
        ),
        &header,
        &table,
    );
}

impl Row {
    fn mean(rows: &[Self]) -> Self {
        let mean = |of: &dyn Fn(&Self) -> f64| rows.iter().map(of).sum::<f64>() / rows.len() as f64;
        Self {
            by_trials: std::array::from_fn(|place| mean(&|row| row.by_trials[place])),
            by_time: std::array::from_fn(|place| mean(&|row| row.by_time[place])),
            trials: mean(&|row| row.trials),
            simulated_ms: mean(&|row| row.simulated_ms),
            thinking_ms: mean(&|row| row.thinking_ms),
        }
    }

    fn cells(&self, recording: &str, strategy: &str, horizon: String) -> Vec<String> {
        let scores = |scores: [f64; 3]| scores.map(|score| format!("{score:.3}"));
        let spent = [format!("{:.0}", self.trials), duration(self.simulated_ms), duration(self.thinking_ms)];
        [
            &[recording.to_owned(), strategy.to_owned()][..],
            &scores(self.by_trials),
            &[horizon],
            &scores(self.by_time),
            &spent,
        ]
        .concat()
    }
}
