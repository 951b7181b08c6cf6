//! Runs a call of several sites to its end, with all of their winners at once.
//!
//! A site's own run may end at its first visit, since each would pay for all the other sites. This
//! one run covers the later visits of them all. It only raises a suspicion, and blames no site.

use super::case::SanitizerCase;
use super::run::{Obstacle, Run};
use super::{Sanitizer, TIME_FACTOR_FOR_SUSPECTS, select};
use crate::error::Result;
use ktune::__private::tuning::Candidate;
use ktune_search::space::Config;
use std::time::Duration;

/// What a sanitizer says of a whole call.
pub enum CallVerdict {
    /// It shows nothing that the defaults do not show too, or no tool can run it.
    Unsuspected,
    /// The same holds for as far as this tool came in its time.
    Unfinished { tool: &'static str },
    /// Some winner may have a fault.
    Suspect,
}

impl Sanitizer {
    /// Runs `config` on `case`, with `beside` for the other targets.
    pub fn check_whole_call(
        &mut self,
        case: &SanitizerCase<'_>,
        config: Config,
        beside: &[Candidate],
        time_left: Duration,
    ) -> Result<CallVerdict> {
        let Ok(Some(tool)) = select::tool_for(case, &self.slot) else {
            return Ok(CallVerdict::Unsuspected);
        };
        let unfinished = CallVerdict::Unfinished { tool: tool.name() };
        if time_left.is_zero() {
            return Ok(unfinished);
        }
        for mut pass in tool.passes().into_iter().filter(|it| !it.is_optional) {
            let time_limit = time_left.min(tool.time_limit() * TIME_FACTOR_FOR_SUSPECTS);
            let obstacle = loop {
                let run = Run {
                    tool: &*tool,
                    pass: &pass,
                    case,
                    config,
                    beside,
                    time_limit,
                    may_end_early: false,
                };
                let outcome = self.execute(&run)?;
                if !outcome.findings.is_empty() {
                    let excused = self.default_outcome(&run)?.findings;
                    if !outcome.findings.iter().all(|it| it.is_among(&excused)) {
                        return Ok(CallVerdict::Suspect);
                    }
                }
                match (&outcome.obstacle, tool.fallback(&pass)) {
                    (Some(Obstacle::Failed(_)), Some(fallback)) => pass = fallback,
                    _ => break outcome.obstacle,
                }
            };
            if matches!(obstacle, Some(Obstacle::TooLarge)) {
                return Ok(unfinished);
            }
        }
        Ok(CallVerdict::Unsuspected)
    }
}
