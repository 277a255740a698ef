//! Where in the program's source the calls of a trace are made.

use std::fmt;
use std::path::PathBuf;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{Entry, Place, Trace};
use crate::base::ids::{OpId, SiteId};

/// Code in these folders is a library's, even where it has debug information.
const SYSTEM_FOLDERS: [&str; 6] =
    ["/usr/include/", "/usr/lib", "/usr/local/include/", "/include/c++/", "/site-packages/", "/dist-packages/"];

/// One function of a call stack, and the place in it that makes the call.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Frame {
    /// The function's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) function: Option<String>,
    /// Its source file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<String>,
    /// The line of the call in that file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) line: Option<u32>,
    /// Without debug information: the name of the program or library.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) binary: Option<String>,
    /// The address of the call within `binary`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) offset: Option<u64>,
}

impl Frame {
    /// Its file and line, if it has both.
    pub(crate) fn source(&self) -> Option<(&str, u32)> {
        self.file.as_deref().zip(self.line.filter(|&line| line > 0))
    }

    /// Whether it has a line of the user's own.
    fn is_own(&self) -> bool {
        self.source().is_some_and(|(file, _)| !SYSTEM_FOLDERS.iter().any(|folder| file.contains(folder)))
    }

    /// Such as `app+0x1234`, or the file or binary alone.
    pub(crate) fn container(&self) -> Option<String> {
        match (self.file.as_ref(), self.binary.as_ref(), self.offset) {
            (Some(file), _, None) => Some(file.clone()),
            (file, binary, Some(offset)) => Some(format!("{}+{offset:#x}", binary.or(file).map_or("", |it| it))),
            (None, binary, None) => binary.cloned(),
        }
    }

    /// Its display, but without a line only its function.
    pub(crate) fn brief(&self) -> String {
        self.function.clone().filter(|_| self.source().is_none()).unwrap_or_else(|| self.to_string())
    }
}

/// Such as `solver.c:42 in solve`, or `solve in app+0x1234`.
impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self.source() {
            Some((file, line)) => [Some(format!("{file}:{line}")), self.function.clone()],
            None => [self.function.clone(), self.container()],
        };
        out.write_str(&Vec::from_iter(words.into_iter().flatten()).join(" in "))
    }
}

/// A call site: the frame that calls MPI, and then its callers. It has at least one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(transparent)]
pub(crate) struct CallStack(pub(crate) Vec<Frame>);

impl CallStack {
    /// The frame that names the site. It is the innermost with a line of the user's own, if there is one.
    pub(crate) fn principal(&self) -> &Frame {
        &self.from_principal()[0]
    }

    /// The callers of the principal frame, for people.
    pub(crate) fn callers(&self) -> Vec<String> {
        self.from_principal()[1..].iter().map(Frame::brief).collect()
    }

    /// The caller to name where there is room for one. It is the nearest with a line in another file, since a wrapper
    /// and its helpers mostly share one, or else the nearest.
    pub(crate) fn chief_caller(&self) -> Option<&Frame> {
        let (own, callers) = self.from_principal().split_first()?;
        callers.iter().find(|frame| frame.is_own() && frame.file != own.file).or(callers.first())
    }

    /// The principal frame and its callers.
    #[allow(clippy::wrong_self_convention, reason = "it converts nothing")]
    pub(crate) fn from_principal(&self) -> &[Frame] {
        &self.0[self.0.iter().position(Frame::is_own).unwrap_or(0)..]
    }
}

/// What a site's [`Place`] borrows.
#[derive(Clone, Debug)]
pub(crate) struct SitePlace {
    file: PathBuf,
    line: u32,
    caller: Option<String>,
}

impl SitePlace {
    pub(crate) fn of(stack: Option<&CallStack>) -> Self {
        let Some(stack) = stack else { return Self { file: "an unknown place".into(), line: 0, caller: None } };
        // Without a line, all that is known of the frame stands for its file.
        let own = stack.principal();
        let (file, line) = own.source().map_or_else(|| (own.to_string().into(), 0), |(file, line)| (file.into(), line));
        let short =
            |frame: &Frame| frame.source().map_or_else(|| frame.brief(), |(file, line)| format!("{file}:{line}"));
        Self { file, line, caller: stack.chief_caller().map(short) }
    }

    pub(crate) fn get(&self) -> Place<'_> {
        Place { file: &self.file, line: self.line, caller: self.caller.as_deref() }
    }
}

/// An entry of a trace's list of sites.
#[derive(Clone, Debug)]
pub(crate) struct KnownSite {
    pub(crate) stack: CallStack,
    place: OnceLock<SitePlace>,
}

impl From<CallStack> for KnownSite {
    fn from(stack: CallStack) -> Self {
        Self { stack, place: OnceLock::new() }
    }
}

impl Trace {
    pub(crate) fn stack(&self, site: SiteId) -> &CallStack {
        &self.sites[site.index()].stack
    }

    /// Where an operation is written: in the program if it has a site, and otherwise in the trace.
    pub(crate) fn place(&self, id: OpId) -> Option<Place<'_>> {
        self.look_up(id, |entry| self.place_of(&entry))
    }

    pub(crate) fn place_of(&self, entry: &Entry<'_>) -> Place<'_> {
        let Some(site) = entry.site.map(|site| &self.sites[site.index()]) else {
            return Place { file: &self.block(entry.name.owner()).file, line: entry.line, caller: None };
        };
        site.place.get_or_init(|| SitePlace::of(Some(&site.stack))).get()
    }
}

#[test]
fn a_site_is_named_by_the_innermost_line_of_the_user() {
    let stack = |text| serde_json::from_str::<CallStack>(text).unwrap().principal().to_string();
    let wrapped = r#"[{"function":"send","binary":"libwrap.so","offset":255},{"file":"/usr/include/mpi.hpp","line":9},
        {"function":"solve","file":"solver.c","line":42},{"function":"main","file":"main.c","line":7}]"#;
    assert_eq!(stack(wrapped), "solver.c:42 in solve");
    assert_eq!(stack(r#"[{"function":"send","binary":"app","offset":255},{"function":"main"}]"#), "send in app+0xff");
    assert_eq!(stack(r#"[{"function":"solve","file":"solver.c"}]"#), "solve in solver.c");
    assert_eq!(stack(r#"[{"offset":16}]"#), "+0x10");
}

#[test]
fn a_place_names_the_caller_outside_a_wrappers_file() {
    let place = |text| SitePlace::of(Some(&serde_json::from_str(text).unwrap())).get().with_caller();
    assert_eq!(
        place(r#"[{"file":"w.c","line":1},{"file":"w.c","line":8},{"file":"a.c","line":4}]"#),
        "w.c:1 from a.c:4"
    );
    assert_eq!(place(r#"[{"file":"a.c","line":1},{"file":"a.c","line":8},{"function":"f"}]"#), "a.c:1 from a.c:8");
    assert_eq!(place(r#"[{"function":"f"},{"function":"g","offset":9}]"#), "f from g");
    assert_eq!(place(r#"[{"function":"f"},{"file":"a.c","line":8}]"#), "a.c:8");
}
