//! Installs, removes and inspects scheduled runs in systemd, launchd and cron.

mod backend;
mod cron;
mod crontab;
mod installed;
pub(crate) mod job;
mod launchd;
mod paths;
mod plan;
mod program;
mod scheduler;
mod step;
mod systemd;
mod timer_environment;
mod variables;

pub use self::installed::{Installed, Owner};
pub(crate) use self::paths::search_path;
pub use self::plan::{Plan, inspect_schedules, plan_install, plan_uninstall};
pub use self::scheduler::Scheduler;
pub use self::step::Step;
pub use self::timer_environment::TimerEnvironment;
