//! What a document says of its fields, as far as its tokens show.

use apollo_parser::{Lexer, TokenKind};

#[derive(Debug, Default)]
pub struct Fields {
    /// Each alias, and the field that it stands for.
    pub aliases: Vec<(String, String)>,
    /// Each field that takes `after: $variable`: its key in the reply, and that variable.
    pub paged: Vec<(String, String)>,
}

impl Fields {
    pub fn of(document: &str) -> Self {
        use TokenKind::*;

        let tokens = Lexer::new(document).flatten();
        let tokens: Vec<_> =
            tokens.filter(|it| !matches!(it.kind(), Whitespace | Comment | Comma)).collect();
        let (mut fields, mut key, mut in_arguments) = (Self::default(), "", false);
        // Within an argument's value, `after` is some input's own field.
        let mut in_values = 0;
        let token =
            |at: Option<usize>| Some(tokens.get(at?)?).map(|token| (token.kind(), token.data()));
        for (at, this) in tokens.iter().enumerate() {
            let [before, second, third] = [1, 2, 3].map(|back| token(at.checked_sub(back)));
            match (this.kind(), before, second, third) {
                (LParen | RParen, ..) => in_arguments = this.kind() == LParen,
                (LCurly, ..) if in_arguments => in_values += 1,
                (RCurly, ..) if in_arguments => in_values -= 1,
                _ if in_values > 0 => {}
                (Name, Some((Dollar, _)), Some((Colon, _)), Some((Name, "after"))) => {
                    fields.paged.push((key.into(), this.data().into()));
                }
                _ if in_arguments => {}
                (Name, Some((Colon, _)), Some((Name, alias)), _) => {
                    fields.aliases.push((alias.into(), this.data().into()));
                }
                (Name, ..) => key = this.data(),
                _ => {}
            }
        }
        fields
    }
}
