//! The benchmark scenarios, and the sizes of their histories.

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Shape {
    /// Against plain git, on a heavy user's history: 2,400 sessions, 1.7 GB
    Default,
    /// Against plain git, on 50 sessions
    Few,
    /// Against plain git, on 24,000 small sessions
    Many,
    /// Against plain git, on 50 sessions, through an sshd on loopback
    Ssh,
    /// Without and with encryption, on the heavy user's history
    Encrypted,
    /// The default history, synced by the build that `--baseline` names and by the current build
    Baseline,
    /// The heavy user's history, and ten times as much; takes 55 GB of disk
    Tenfold,
    /// 50 sessions, without and with turns appended to a 1 GB session
    Long,
    /// 50 sessions, new and after 10,000 runs with a turn each
    Aged,
    /// A session that repeats a 1 MB image 150 times
    Images,
    /// Each other file-based agent, and an idle run on 24,000 sessions against `find`
    Agents,
    /// Each stage alone, and the other commands, on the heavy user's history
    Commands,
    /// Searching and reading the heavy user's history, compared with deja-vu if --deja is given
    Search,
}

/// The session count and the total size in bytes of a history.
#[derive(Clone, Copy)]
pub struct Size(usize, f64);

impl Size {
    pub const HEAVY: Self = Self(2_400, 1_700e6);
    pub const TENFOLD: Self = Self(24_000, 17_000e6);
    pub const FEW: Self = Self(50, 35e6);
    pub const MANY: Self = Self(24_000, 240e6);
    pub const ONE_LONG: Self = Self(1, 1e9);

    /// Returns log-normally distributed session sizes, so that a few sessions contain most of the
    /// bytes.
    pub fn generate_session_sizes(self, rng: &mut fastrand::Rng) -> Vec<u64> {
        const SIGMA: f64 = 1.5;
        let Self(sessions, total) = self;
        // The Box-Muller transform.
        let mut normal =
            || (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
        let weights: Vec<f64> = (0..sessions).map(|_| (SIGMA * normal()).exp()).collect();
        let unit = total / weights.iter().sum::<f64>();
        weights.iter().map(|weight| (weight * unit).ceil() as u64).collect()
    }
}
