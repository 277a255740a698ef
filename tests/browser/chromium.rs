//! Drives headless Chromium over the DevTools protocol, on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --window-size=1280,1000 --remote-debugging-pipe";
/// The modifier keys, as the protocol's bits.
pub(crate) const CTRL: u8 = 2;
pub(crate) const SHIFT: u8 = 8;
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Chromium {
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    calls: u64,
    /// Exceptions, whatever reached the console, and requests for anything but the page.
    pub(crate) complaints: Vec<Value>,
    has_loaded: bool,
    _profile: tempfile::TempDir,
}

impl Chromium {
    pub(crate) fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        // It reads from descriptor 3 and writes to 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .args(FLAGS.split_whitespace().chain(is_root.then_some("--no-sandbox")))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (out, (sender, messages)) = (BufReader::new(process.stdout.take().unwrap()), channel());
        let parse = |message: Vec<u8>| serde_json::from_slice(&message).unwrap();
        std::thread::spawn(move || out.split(0).map_while(Result::ok).try_for_each(|it| sender.send(parse(it))));

        let mut this = Self {
            process,
            messages,
            session: None,
            calls: 0,
            complaints: Vec::new(),
            has_loaded: false,
            _profile: profile,
        };
        let target = this.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let attach = json!({"targetId": target, "flatten": true});
        this.session = Some(this.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            this.call(&format!("{domain}.enable"), json!({}));
        }
        this
    }

    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(PATIENCE).expect("chromium is on the PATH, and answers");
        let parameters = &message["params"];
        match message["method"].as_str() {
            Some("Page.loadEventFired") => self.has_loaded = true,
            Some("Network.requestWillBeSent") if parameters["type"] == "Document" => {}
            Some(
                "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded" | "Network.requestWillBeSent",
            ) => {
                self.complaints.push(parameters.clone());
            }
            _ => {}
        }
        message
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.process.stdin.as_mut().unwrap(), "{request}\0").expect("chromium is on the PATH");
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
        }
    }

    pub(crate) fn open(&mut self, page: &Path) {
        self.has_loaded = false;
        self.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        while !self.has_loaded {
            self.receive();
        }
    }

    /// The value of an expression, once the page has been drawn again.
    pub(crate) fn evaluate(&mut self, expression: &str) -> Value {
        let drawn = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))";
        let expression = format!("{drawn}.then(() => {expression})");
        let mut answer = self
            .call("Runtime.evaluate", json!({"expression": expression, "awaitPromise": true, "returnByValue": true}));
        assert!(answer["exceptionDetails"].is_null(), "{answer}");
        answer["result"]["value"].take()
    }

    /// Waits until an expression is true, for what the browser does in its own time, such as scrolling.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, condition: &str) {
        assert!((0..600).any(|_| self.evaluate(condition) == true), "`{condition}` never holds");
    }

    /// The text of each row of a table, with `|` between its cells.
    pub(crate) fn rows(&mut self, selector: &str) -> Vec<String> {
        let rows = format!("[...document.querySelectorAll('{selector} tr:has(td)')]");
        let rows = self.evaluate(&format!("{rows}.map(row => [...row.cells].map(it => it.innerText).join('|'))"));
        serde_json::from_value(rows).unwrap()
    }

    /// An element's text, if it is shown.
    pub(crate) fn text(&mut self, selector: &str) -> String {
        let text = self.evaluate(&format!(
            "(it => it.checkVisibility() ? it.textContent : '')(document.querySelector('{selector}'))"
        ));
        text.as_str().unwrap().to_owned()
    }

    /// Scrolls to an element, and gives the point that is these parts of the way across and down it.
    pub(crate) fn point(&mut self, selector: &str, across: f64, down: f64) -> (f64, f64) {
        let element = format!("document.querySelector('{selector}')");
        self.evaluate(&format!("{element}.scrollIntoView({{block: 'nearest'}})"));
        let edges = self.evaluate(&format!("{element}.getBoundingClientRect().toJSON()"));
        let edge = |name: &str| edges[name].as_f64().unwrap();
        (edge("x") + across * edge("width"), edge("y") + down * edge("height"))
    }

    fn mouse(&mut self, kind: &str, (x, y): (f64, f64), mut event: Value) {
        (event["type"], event["x"], event["y"]) = (kind.into(), x.into(), y.into());
        self.call("Input.dispatchMouseEvent", event);
    }

    pub(crate) fn hover(&mut self, point: (f64, f64)) {
        self.mouse("mouseMoved", point, json!({}));
    }

    pub(crate) fn wheel(&mut self, point: (f64, f64), pixels: i32, modifiers: u8) {
        self.mouse("mouseWheel", point, json!({"deltaX": 0, "deltaY": pixels, "modifiers": modifiers}));
    }

    pub(crate) fn tap(&mut self, (x, y): (f64, f64)) {
        self.call("Input.dispatchTouchEvent", json!({"type": "touchStart", "touchPoints": [{"x": x, "y": y}]}));
        self.call("Input.dispatchTouchEvent", json!({"type": "touchEnd", "touchPoints": []}));
    }

    /// Presses each of some keys, which are named as in a `KeyboardEvent` and set apart by spaces.
    pub(crate) fn press(&mut self, keys: &str, modifiers: u8) {
        for key in keys.split(' ') {
            let (text, code) = match key {
                "Enter" => ("\r", 13),
                "Tab" => ("", 9),
                _ => (if key.len() == 1 { key } else { "" }, 0),
            };
            for kind in ["keyDown", "keyUp"] {
                let event = json!({
                    "type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code, "modifiers": modifiers,
                });
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    /// Has the window be a touch screen of this many pixels across.
    pub(crate) fn be_a_phone(&mut self, width: u32) {
        let screen = json!({"width": width, "height": 800, "deviceScaleFactor": 2, "mobile": true});
        self.call("Emulation.setDeviceMetricsOverride", screen);
        self.call("Emulation.setTouchEmulationEnabled", json!({"enabled": true}));
    }

    /// `scheme` is `light` or `dark`.
    pub(crate) fn prefer(&mut self, scheme: &str) {
        self.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub(crate) fn drag(&mut self, from: (f64, f64), to: (f64, f64)) {
        for (kind, point) in [("mousePressed", from), ("mouseMoved", to), ("mouseReleased", to)] {
            self.mouse(kind, point, json!({"button": "left", "clickCount": 1}));
        }
    }

    pub(crate) fn click(&mut self, selector: &str) {
        let point = self.point(selector, 0.5, 0.5);
        self.drag(point, point);
    }
}

impl Drop for Chromium {
    /// It ends, with its helpers, when its pipe closes.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
