//! `cargo ktune verify`

use crate::cli::{CargoArgs, VerifyArgs};
use crate::error::{Exit, Result};
use crate::interrupt;
use crate::session::{Session, verify_site};
use crate::store::ModuleState;
use crate::ui::{Shell, count};

pub fn run(args: &VerifyArgs, cargo: &CargoArgs, shell: &Shell) -> Result {
    let plan = super::plan::obtain(cargo, &args.run, shell)?;
    for site in &plan.sites {
        if site.store.module_state(&site.store.read_all()?) != ModuleState::Current {
            let error = Exit::Findings.error(format!(
                "ktune/tuned.rs of `{}` does not match the TOML files, so they are not what ships",
                site.package
            ));
            return Err(error.help("run `cargo ktune merge`"));
        }
    }
    interrupt::listen();
    let (mut session, jobs) = Session::survey(&plan, &args.run, None, shell)?;
    let mut findings = Vec::new();
    for job in &jobs {
        findings.extend(verify_site(&mut session, job, args)?);
    }
    if findings.is_empty() {
        shell.status("Finished", format_args!("verifying {}: every configuration is right", count(jobs.len(), "site")));
        return Ok(());
    }
    let error = Exit::Findings.error(format!("{} failed:\n{}", count(findings.len(), "check"), findings.join("\n")));
    Err(error.help("mend the kernel; `cargo ktune` replaces a winner that fails, and `predict --measure 1` a row"))
}
