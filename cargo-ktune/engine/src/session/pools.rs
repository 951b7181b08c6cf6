//! A session's worker processes: one pool for each device that shares the current search.

use super::device::TaskDevice;
use super::leaders::Leaders;
use super::problem::SiteCall;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::workers::{
    DeviceSlot, MAX_LOSSES, PoolEvaluator, Purpose, Worker, WorkerPool, search_on_lanes,
};
use ktune::__private::tuning::Timing;
use ktune_search::search::{Sampler, TrialQueue};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A device that was timed this recently needs no warming up.
const STAYS_WARM: Duration = Duration::from_millis(500);

/// What a set of workers runs. They are kept for as long as the work stays the same in both.
#[derive(PartialEq)]
pub struct PoolKey {
    /// The workload's index in the plan.
    pub workload_index: usize,
    /// The first of the devices.
    pub slot: DeviceSlot,
}

/// Workers that the dry run has left running, which saves starting them again.
pub struct IdleWorkers {
    pub key: PoolKey,
    /// The workers on the first device.
    pub workers: Vec<Worker>,
    /// One worker on each of some other devices that share the search.
    pub peers: Vec<(DeviceSlot, Worker)>,
}

/// Starts, keeps and replaces the pools that evaluate candidates.
pub struct WorkerPools {
    monitor: Monitor,
    work_dir: PathBuf,
    /// How many processes may compile at once, over all the pools.
    parallelism: usize,
    /// What `pools` were started for.
    key: Option<PoolKey>,
    /// One pool for each device. The first is the primary one, which holds the finals.
    pools: Vec<WorkerPool>,
    idle: Option<IdleWorkers>,
    /// How each call is timed, by its context. This outlasts the pools, so that times compare.
    timings: BTreeMap<String, Mutex<Option<Timing>>>,
    /// When a search last ran a trial.
    last_trial: Option<Instant>,
    /// What a call's other targets run while one of them is timed.
    pub leaders: Leaders,
}

impl WorkerPools {
    /// Starts nothing yet. The first pool takes over the `idle` workers if they suit it.
    pub fn new(
        monitor: &Monitor,
        work_dir: &Path,
        parallelism: usize,
        idle: Option<IdleWorkers>,
    ) -> Self {
        Self {
            monitor: monitor.clone(),
            work_dir: work_dir.to_owned(),
            parallelism,
            key: None,
            pools: Vec::new(),
            idle,
            timings: BTreeMap::new(),
            last_trial: None,
            leaders: Leaders::default(),
        }
    }

    /// An evaluator for `call` on the primary device.
    pub fn evaluator<'s>(
        &'s mut self,
        device: &TaskDevice,
        call: &'s SiteCall<'_>,
    ) -> PoolEvaluator<'s> {
        self.evaluator_for(Purpose::Decision, device, call)
    }

    fn evaluator_for<'s>(
        &'s mut self,
        purpose: Purpose,
        device: &TaskDevice,
        call: &'s SiteCall<'_>,
    ) -> PoolEvaluator<'s> {
        self.ensure_started(device, call);
        let timing = self.timings.entry(call.context.clone()).or_default();
        let beside = self.leaders.beside(device, call);
        self.pools[0].evaluator_for(&call.eval, timing, purpose, beside, &self.monitor)
    }

    /// Runs `search` with its trials spread over all of the devices.
    pub fn on_all_devices<T>(
        &mut self,
        device: &TaskDevice,
        call: &SiteCall<'_>,
        sampler: &Sampler<'_>,
        search: impl FnOnce(&mut dyn TrialQueue) -> Result<T>,
    ) -> Result<T> {
        if device.is_single_and_local() {
            return search(&mut self.evaluator_for(Purpose::Search, device, call));
        }
        self.ensure_started(device, call);
        let timing = &*self.timings.entry(call.context.clone()).or_default();
        let mut evaluators = Vec::new();
        for pool in &mut self.pools {
            let beside = self.leaders.beside(device, call);
            let monitor = &self.monitor;
            evaluators.push(pool.evaluator_for(
                &call.eval,
                timing,
                Purpose::Search,
                beside,
                monitor,
            ));
        }
        let searched = search_on_lanes(&mut evaluators, sampler, &self.monitor, search);
        drop(evaluators);
        let searched = searched?;
        self.remove_lost_pools();
        // A pool whose launcher is still queueing must not be the primary one.
        self.pools.sort_by_key(|pool| !pool.has_running_worker());
        Ok(searched)
    }

    /// Whether a trial has run so recently that the device needs no warming up.
    pub fn is_warm(&self) -> bool {
        self.last_trial
            .is_some_and(|then| then.elapsed() < STAYS_WARM)
    }

    /// Notes that a trial has just run.
    pub fn mark_warm(&mut self) {
        self.last_trial = Some(Instant::now());
    }

    /// Frees the devices for other workers, and returns their slots with the primary one first.
    ///
    /// A GPU may lack the memory for two sets of buffers, or refuse a second process. A launcher
    /// may have no allocation left for another worker.
    pub fn release_devices(&mut self, device: &TaskDevice) -> Vec<DeviceSlot> {
        let mut slots = device.slots.clone();
        slots.sort_by_key(|slot| {
            let position = self.pools.iter().position(|pool| pool.slot == *slot);
            position.unwrap_or(usize::MAX)
        });
        if !device.is_single_and_local() || !device.is_cpu() {
            for pool in &mut self.pools {
                pool.release_device();
            }
            self.idle = None;
        }
        slots
    }

    /// Lets another device take over after `error` on the primary one. Fails unless that can help.
    pub fn replace_primary(&mut self, error: Error) -> Result {
        if self.pools.is_empty() || !error.is_worker_missing() {
            return Err(error);
        }
        if matches!(error.root(), Error::WorkerQueued) {
            self.pools.rotate_left(1);
            return Ok(());
        }
        self.pools[0].losses += 1;
        self.pools.rotate_left(1);
        self.remove_lost_pools();
        if self.pools[0].losses >= MAX_LOSSES {
            return Err(error);
        }
        self.monitor
            .warn(format_args!("{error}\nIts rounds start again on another."));
        Ok(())
    }

    /// Ends the pools. They end in parallel, because a launcher takes a while.
    pub fn shut_down(&mut self) {
        self.key = None;
        std::thread::scope(|scope| {
            for pool in self.pools.drain(..) {
                scope.spawn(|| drop(pool));
            }
        });
    }

    /// Replaces the pools, unless they already run the call's workload on `device`.
    fn ensure_started(&mut self, device: &TaskDevice, call: &SiteCall<'_>) {
        let key = PoolKey {
            workload_index: call.workload_index,
            slot: device.slots[0].clone(),
        };
        if self.key.as_ref() == Some(&key) {
            return;
        }
        self.shut_down();
        let parallelism = if device.runs_plain_rust {
            1
        } else {
            self.parallelism.div_ceil(device.slots.len())
        };
        for slot in &device.slots {
            self.pools.push(WorkerPool::new(
                call.workload,
                slot,
                &device.compiler,
                parallelism,
                &self.work_dir,
                &self.monitor,
            ));
        }
        self.update_peers();
        if let Some(idle) = self.idle.take()
            && idle.key == key
        {
            self.pools[0].adopt(idle.workers);
            for (slot, worker) in idle.peers {
                if let Some(pool) = self.pools.iter_mut().find(|pool| pool.slot == slot) {
                    pool.adopt(vec![worker]);
                }
            }
        }
        self.key = Some(key);
    }

    /// Lets each pool know whether another could take over its work.
    fn update_peers(&mut self) {
        let has_peers = self.pools.len() > 1;
        for pool in &mut self.pools {
            pool.set_has_peers(has_peers);
        }
    }

    /// Gives up on the pools that keep losing their worker, unless all of them do.
    fn remove_lost_pools(&mut self) {
        if self.pools.iter().any(|pool| pool.losses < MAX_LOSSES) {
            for lost in self.pools.extract_if(.., |pool| pool.losses >= MAX_LOSSES) {
                self.monitor.warn(format_args!(
                    "going on without {}, which was lost {MAX_LOSSES} times in a row",
                    lost.slot.label()
                ));
            }
        }
        self.update_peers();
    }
}

impl Drop for WorkerPools {
    fn drop(&mut self) {
        self.shut_down();
    }
}
