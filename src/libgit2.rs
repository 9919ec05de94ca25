//! Sets the global options of libgit2.

use std::sync::Once;

/// Sets the options once. It must be called before any other use of libgit2.
#[allow(unsafe_code, reason = "libgit2's options are global, so its bindings call them unsafe")]
pub fn configure_libgit2() {
    use git2::{ConfigLevel, opts};
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: each thread passes `ONCE` first, so no other thread is inside libgit2.
        unsafe {
            opts::enable_caching(false);
            opts::strict_object_creation(false);
            // Each segment has a zstd checksum, which is several times faster to verify than SHA-1.
            opts::strict_hash_verification(false);
            // Mapped packs count toward memory usage, and libgit2 maps gigabytes by default.
            let _ = opts::set_mwindow_size(2 << 20);
            let _ = opts::set_mwindow_mapped_limit(8 << 20);
            // The user's git configuration does not apply to the store.
            for level in [ConfigLevel::System, ConfigLevel::XDG, ConfigLevel::Global] {
                let _ = opts::set_search_path(level, "");
            }
        }
    });
}
