//! Sets up each benchmark scenario (`Shape`), and prints its results.

use std::path::{Path, PathBuf};

use fastrand::Rng;

use crate::comparison::{self, ActiveSessions};
use crate::shape::{Shape, Size};
use crate::sshd::Sshd;
use crate::sync_tools::{Chronicle, PlainGit, Setup, SyncTool};
use crate::text::Corpus;
use crate::{Result, agents, commands, files, generate, recall, rehome, report};

const AGING_RUN_COUNT: usize = 10_000;
/// Two builds differ by a few percent, which one sample of a first sync cannot show.
const BASELINE_FIRST_SYNC_COUNT: usize = 5;

pub struct Runner {
    pub scratch: PathBuf,
    pub seed: u64,
    pub corpus: Corpus,
    /// A home directory whose sessions replace the generated large history.
    pub source_home: Option<PathBuf>,
    /// The path of the deja-vu binary, the baseline for the search benchmark.
    pub deja: Option<PathBuf>,
    /// The build of chronicle that the current build is compared with.
    pub baseline: Option<PathBuf>,
}

impl Runner {
    pub fn run_benchmark(&self, shape: Shape) -> Result {
        match shape {
            Shape::Default => self.compare_with_git(&self.generate_large_home("alice")?, None),
            Shape::Few => self.compare_with_git(&self.generate_home("alice", &[Size::FEW])?, None),
            Shape::Many => {
                self.compare_with_git(&self.generate_home("alice", &[Size::MANY])?, None)
            }
            Shape::Ssh => {
                let sshd = Sshd::start(&self.scratch)?;
                self.compare_with_git(
                    &self.generate_home("alice", &[Size::FEW])?,
                    Some(&sshd.command),
                )
            }
            Shape::Encrypted => {
                let setup = Setup { name: "encrypted", encrypts: true, ssh: None };
                let encrypted =
                    Chronicle::new(&self.scratch, &self.generate_large_home("carol")?, setup)?;
                self.compare_tools(
                    [
                        &self.create_chronicle("plain", &self.generate_large_home("alice")?)?,
                        &encrypted,
                    ],
                    |_| Ok(()),
                )
            }
            Shape::Baseline => {
                let binary = self.baseline.as_deref().ok_or("name a build with `--baseline`")?;
                let baseline = self
                    .create_chronicle("baseline", &self.generate_large_home("carol")?)?
                    .with_binary(binary);
                let current =
                    self.create_chronicle("this one", &self.generate_large_home("alice")?)?;
                self.compare_tools([&baseline, &current], |_| Ok(()))
            }
            Shape::Tenfold => {
                let tenfold = self
                    .create_chronicle("tenfold", &self.generate_home("carol", &[Size::TENFOLD])?)?;
                self.compare_tools(
                    [
                        &self.create_chronicle("usual", &self.generate_large_home("alice")?)?,
                        &tenfold,
                    ],
                    |_| Ok(()),
                )
            }
            Shape::Long => {
                let long = self.create_chronicle(
                    "1 GB",
                    &self.generate_home("carol", &[Size::FEW, Size::ONE_LONG])?,
                )?;
                self.compare_tools(
                    [
                        &self.create_chronicle(
                            "small",
                            &self.generate_home("alice", &[Size::FEW])?,
                        )?,
                        &long,
                    ],
                    |_| Ok(()),
                )
            }
            Shape::Aged => {
                let aged =
                    self.create_chronicle("aged", &self.generate_home("carol", &[Size::FEW])?)?;
                let new =
                    self.create_chronicle("new", &self.generate_home("alice", &[Size::FEW])?)?;
                self.compare_tools([&new, &aged], |rng| self.measure_aged_store(&aged, rng))
            }
            Shape::Images => commands::measure_repeated_images(
                &self.create_chronicle("chronicle", &self.generate_home("alice", &[])?)?,
                self.seed,
            ),
            Shape::Search => {
                let small = self.generate_home("carol", &[Size::FEW])?;
                recall::run_benchmark(
                    self,
                    &self.generate_large_home("alice")?,
                    &small,
                    self.deja.as_deref(),
                )
            }
            Shape::Agents => agents::run_benchmark(self),
            Shape::Commands => commands::run_benchmark(
                &self.create_chronicle("chronicle", &self.generate_large_home("alice")?)?,
            ),
        }
    }

    pub fn create_chronicle(&self, name: &'static str, home: &Path) -> Result<Chronicle> {
        Chronicle::new(&self.scratch, home, Setup { name, encrypts: false, ssh: None })
    }

    /// Generates the home directory `name`. Equal `sizes` and seeds generate equal sessions.
    pub fn generate_home(&self, name: &str, sizes: &[Size]) -> Result<PathBuf> {
        let (home, mut rng) = (self.scratch.join(name), Rng::with_seed(self.seed));
        eprintln!("preparing a history in {}", home.display());
        sizes.iter().try_for_each(|size| {
            generate::generate_history(&home, *size, &self.corpus, &mut rng)
        })?;
        Ok(home)
    }

    fn generate_large_home(&self, name: &str) -> Result<PathBuf> {
        let Some(source_home) = &self.source_home else {
            return self.generate_home(name, &[Size::HEAVY]);
        };
        rehome::copy(source_home, &self.scratch.join(name)).map(|()| self.scratch.join(name))
    }

    fn compare_with_git(&self, home: &Path, ssh: Option<&str>) -> Result {
        let chronicle =
            Chronicle::new(&self.scratch, home, Setup { name: "chronicle", encrypts: false, ssh })?;
        self.compare_tools([&chronicle, &PlainGit::new(&self.scratch, home, ssh)?], |_| Ok(()))
    }

    fn compare_tools(
        &self,
        sync_tools: [&dyn SyncTool; 2],
        after_first_sync: impl FnOnce(&mut Rng) -> Result,
    ) -> Result {
        let sessions = files::list_agent_files(sync_tools[1].get_sender_home())?;
        let bytes =
            sessions.iter().map(|(_, path)| Ok(path.metadata()?.len())).sum::<Result<u64>>()?;
        let first_sync_count = if self.baseline.is_some() { BASELINE_FIRST_SYNC_COUNT } else { 1 };
        let results = comparison::run_comparison(
            sync_tools,
            first_sync_count,
            &self.corpus,
            &mut Rng::with_seed(self.seed),
            after_first_sync,
        )?;
        println!("{} files, {}; everything arrived\n", sessions.len(), report::format_bytes(bytes));
        report::print_report(&results);
        Ok(())
    }

    fn measure_aged_store(&self, chronicle: &Chronicle, rng: &mut Rng) -> Result {
        eprintln!("{AGING_RUN_COUNT} runs");
        let mut active = ActiveSessions::select_sessions(chronicle.get_sender_home(), rng)?;
        for _ in 0..AGING_RUN_COUNT {
            active.append_turn(&self.corpus, rng)?;
            chronicle.send()?;
        }
        let store = chronicle.get_sender_home().join(".local/share/chronicle");
        for (name, directory) in
            [("store", store), ("remote", chronicle.get_remote_path().join("objects"))]
        {
            println!(
                "aged {name}: {} files, {}",
                files::list_files(&directory)?.len(),
                report::format_bytes(files::measure_size(&directory)?)
            );
        }
        Ok(())
    }
}
