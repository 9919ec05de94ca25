//! Fuzzes the parser of remote addresses. It opens no connection.

#![no_main]

use chronicle::manifest::Address;

libfuzzer_sys::fuzz_target!(|url: &[u8]| {
    match Address::parse(&String::from_utf8_lossy(url)) {
        Ok(Address::Path(path)) => assert!(path.is_absolute()),
        Ok(Address::Ssh(ssh)) => {
            for operand in ssh.destination.split('@').chain([&*ssh.path]) {
                assert!(
                    !operand.is_empty() && !operand.starts_with('-'),
                    "{operand:?} is empty or would be parsed as an option"
                );
            }
        }
        Ok(Address::Http(http)) => {
            assert!(!http.origin.contains('@'), "the origin contains the user name");
            assert!(http.path.is_empty() || http.path.starts_with('/'));
        }
        Err(error) => {
            assert!(!error.message.contains(['@', '/']), "the error message contains the URL")
        }
    }
});
