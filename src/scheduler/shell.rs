//! Quotes arguments for a POSIX shell, and escapes their control characters.

pub fn quote_argument(text: &[u8]) -> String {
    if !text.is_empty()
        && text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_./:=,#%+@-".contains(byte))
        && text[0] != b'#'
    {
        return String::from_utf8_lossy(text).into_owned();
    }
    let mut quoted = String::from("'");
    let escape_octal =
        |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!("'\"$(printf '\\{byte:03o}')\"'")));
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\'' => quoted += r"'\''",
                // Command substitution would strip a newline, and it is safe within quotes.
                '\n' => quoted.push(character),
                _ if character.is_control() => quoted += &escape_octal(character.to_string().as_bytes()),
                _ => quoted.push(character),
            }
        }
        quoted += &escape_octal(chunk.invalid());
    }
    quoted + "'"
}

pub fn join_arguments<Word: AsRef<[u8]>>(arguments: impl IntoIterator<Item = Word>) -> String {
    arguments.into_iter().map(|text| quote_argument(text.as_ref())).collect::<Vec<_>>().join(" ")
}
