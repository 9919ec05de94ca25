//! The table of results.

use crate::comparison::Samples;
use crate::measure::Cost;

/// Prints the median of each measurement, and the ratio of `theirs` to `ours`.
pub fn print_report([ours, theirs]: &[Samples; 2]) {
    let print_row = |label: &str, cells: [&str; 5]| {
        let cells = cells.map(|cell| format!("{cell:>11}")).concat();
        println!("{label:<16}{}", cells.trim_end());
    };
    let ratio = |ours: f64, theirs: f64| format!("{:.2}x", theirs / ours);
    print_row("", ["", "", "", "memory of", "memory of"]);
    print_row("", [ours.name, theirs.name, "ratio", ours.name, theirs.name]);

    for ((label, ours), (_, theirs)) in list_timings(ours).into_iter().zip(list_timings(theirs)) {
        let [our_value, their_value] =
            [ours, theirs].map(|costs| compute_median(costs.iter().map(|cost| cost.time)));
        let factor = ratio(our_value.as_secs_f64(), their_value.as_secs_f64());
        let (our_value, their_value) = (format!("{our_value:.1?}"), format!("{their_value:.1?}"));
        print_row(
            label,
            [
                &our_value,
                &their_value,
                &factor,
                &format_bytes(get_peak_memory(ours)),
                &format_bytes(get_peak_memory(theirs)),
            ],
        );
    }
    for ((label, our_value), (_, their_value)) in
        list_sizes(ours).into_iter().zip(list_sizes(theirs))
    {
        print_row(
            label,
            [
                &format_bytes(our_value),
                &format_bytes(their_value),
                &ratio(our_value as f64, their_value as f64),
                "",
                "",
            ],
        );
    }
}

pub fn print_cost(label: &str, Cost { time, memory }: Cost) {
    println!("{label:<24}{:>11}{:>11}", format!("{time:.1?}"), format_bytes(memory));
}

fn list_timings(samples: &Samples) -> [(&str, &[Cost]); 5] {
    [
        ("first push", &samples.first_push),
        ("first pull", &samples.first_pull),
        ("idle run", &samples.idle),
        ("send a turn", &samples.send),
        ("receive a turn", &samples.receive),
    ]
}

fn list_sizes(samples: &Samples) -> [(&str, u64); 3] {
    [
        ("remote's size", samples.remote_size),
        ("growth per turn", compute_median(samples.remote_growth.iter().copied())),
        (
            "peak memory",
            get_peak_memory(list_timings(samples).into_iter().flat_map(|(_, costs)| costs)),
        ),
    ]
}

fn get_peak_memory<'a>(costs: impl IntoIterator<Item = &'a Cost>) -> u64 {
    costs.into_iter().map(|cost| cost.memory).max().unwrap_or(0)
}

pub fn compute_median<T: Ord>(values: impl Iterator<Item = T>) -> T {
    let mut values: Vec<T> = values.collect();
    values.sort();
    values.swap_remove(values.len() / 2)
}

pub fn format_bytes(count: u64) -> String {
    indicatif::DecimalBytes(count).to_string()
}
