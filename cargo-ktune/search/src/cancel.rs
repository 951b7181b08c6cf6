//! Lets one thread ask a run on another thread to stop.

use crate::error::{Error, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// The longest that any wait may block before it calls [`Cancel::check`].
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A request to stop. All clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    parent: Option<Arc<Cancel>>,
}

impl Cancel {
    /// A request for a part of the run. That part also stops when the whole is asked to.
    pub fn child(&self) -> Self {
        Self {
            flag: Arc::default(),
            parent: Some(Arc::new(self.clone())),
        }
    }

    /// Asks the run to stop. It does so at its next wait, or between two trials.
    pub fn cancel(&self) {
        self.flag.store(true, Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Relaxed) || self.parent.as_ref().is_some_and(|it| it.is_cancelled())
    }

    /// Fails with [`Error::Cancelled`] once the run has been asked to stop.
    pub fn check(&self) -> Result {
        if self.is_cancelled() {
            return Err(Error::Cancelled);
        }
        Ok(())
    }
}
