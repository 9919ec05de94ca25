//! Tests machines that sync concurrently.

use std::sync::Barrier;
use std::thread;

use fastrand::Rng;

use crate::crashes::get_seeds;
use crate::crashes::workload::Workload;

#[test]
fn converges_with_five_concurrent_machines() {
    for seed in get_seeds(0..1) {
        let workload = Workload::new(seed, 5);
        let mut rng = Rng::with_seed(seed);
        for _ in 0..4 {
            for machine in &workload.machines {
                workload.append_turns(machine, &mut rng);
            }
            let barrier = &Barrier::new(workload.machines.len());
            thread::scope(|scope| {
                for machine in &workload.machines {
                    scope.spawn(move || {
                        barrier.wait();
                        machine.sync();
                    });
                }
            });
        }
        workload.assert_recovers();
    }
}
