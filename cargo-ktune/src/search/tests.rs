use super::strategy::{Settings, names};
use super::*;
use crate::evaluate::simulated::Simulated;

#[derive(Default)]
struct Memory {
    known: HashMap<Config, Verdict<Vec<f64>>>,
    reported: Vec<(Config, bool)>,
}

impl Log for Memory {
    fn recall(&self, config: Config) -> Option<Verdict<Vec<f64>>> {
        self.known.get(&config).cloned()
    }

    fn report(&mut self, trial: &Trial) -> Result {
        self.known.insert(trial.config, trial.verdict.clone());
        self.reported.push((trial.config, trial.is_cached));
        Ok(())
    }
}

fn search(name: &str, device: &mut Simulated, budget: Budget, log: &mut Memory) -> Results {
    let space = Space::numbered(device.times.len() as u64);
    let settings = Settings { name, options: &[], seed: 7, has_budget: budget.evaluations.is_some() };
    run(&space, &[0], &mut *settings.start(&space).unwrap(), device, budget, log).unwrap()
}

fn evaluations(most: usize) -> Budget {
    Budget { evaluations: Some(most), ..Budget::default() }
}

#[test]
fn every_strategy_spends_exactly_its_budget_on_any_space() {
    for name in names() {
        for (size, most) in [1, 2, 14].into_iter().flat_map(|size| [1, 2, 3, 1000].map(|most| (size, most))) {
            let (mut device, mut log) = (Simulated::new(&vec![1.0; size], 0), Memory::default());
            device.wrong = vec![1, 5];
            let results = search(name, &mut device, evaluations(most), &mut log);
            assert_eq!((results.len(), log.reported.len()), (most.min(size), most.min(size)), "{name} {size} {most}");
            assert_eq!(log.reported[0], (0, false));
        }
    }
}

#[test]
fn a_clear_loser_gets_one_sample_and_a_contender_several() {
    let (mut device, mut log) = (Simulated::new(&[1.0, 5.0, 1.1, 0.5, 1.0], 0), Memory::default());
    search("brute_force", &mut device, Budget::default(), &mut log);
    assert_eq!([0, 1, 2, 3, 4].map(|config| log.known[&config].as_ref().unwrap().len()), [5, 1, 5, 5, 1]);
}

#[test]
fn the_number_of_samples_can_be_fixed() {
    let mut log = Memory::default();
    search(
        "brute_force",
        &mut Simulated::new(&[1.0, 5.0], 0),
        Budget { samples: Some(7), ..Budget::default() },
        &mut log,
    );
    assert!(log.known.values().all(|samples| samples.as_ref().unwrap().len() == 7));
}

#[test]
fn a_slow_start_is_over_before_the_first_sample_counts() {
    let mut device = Simulated::new(&[1.0, 1.0], 0);
    device.cold_ms = 200.0;
    let results = search("brute_force", &mut device, Budget::default(), &mut Memory::default());
    assert!(results.values().all(|time| *time.as_ref().unwrap() < 1.05), "{results:?}");
}

#[test]
fn a_larger_budget_continues_a_smaller_one() {
    for name in names() {
        let mut log = Memory::default();
        search(name, &mut Simulated::new(&[1.0; 30], 0), evaluations(10), &mut log);
        let (first, mut device) = (std::mem::take(&mut log.reported), Simulated::new(&[1.0; 30], 1));
        search(name, &mut device, evaluations(20), &mut log);
        assert_eq!(log.reported[..10], first.iter().map(|&(config, _)| (config, true)).collect::<Vec<_>>());
        assert!(first.iter().all(|(config, _)| !device.checked.contains(config) && !device.sampled.contains(config)));
    }
}

#[test]
fn a_deadline_that_has_passed_still_measures_the_baseline() {
    let budget = Budget { deadline: Some(Instant::now()), ..Budget::default() };
    let results = search("auto", &mut Simulated::new(&[1.0; 9], 0), budget, &mut Memory::default());
    assert_eq!(Vec::from_iter(results.into_keys()), [0]);
}
