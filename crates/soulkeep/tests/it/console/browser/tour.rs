//! Every page on a laptop and a phone. `CONSOLE_SCREENSHOTS=FOLDER` keeps a picture of each.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::Tab;
use crate::console::demo::Demo;
use crate::world::text;

const LAPTOP: (u32, u32) = (1280, 800);
const PHONE: (u32, u32) = (375, 800);

const UNFOLD: &str = "
    for (const part of document.querySelectorAll('details:not(.tool, .layer, [data-platform])')) {
        part.removeAttribute('name');
        part.open = true;
    }";

/// Gives what is wrong with the page.
const INSPECTION: &str = "
    const unnamed = [...document.querySelectorAll('a, button, input:not([type=hidden]), select, textarea')].filter(
        (control) => !(control.textContent.trim() || control.ariaLabel || control.labels?.length));
    const tooWide = document.documentElement.scrollWidth > arguments[0];
    return [...unnamed.map((control) => 'no name: ' + control.outerHTML), ...(tooWide ? ['it scrolls sideways'] : [])]";

#[tokio::test]
#[ignore = "needs Chromium"]
async fn every_page_fits_its_screen_and_names_its_controls() {
    let Demo { world, pages, .. } = &Demo::start().await;
    let tab = Tab::on(&world.server).await;
    let folder = std::env::var("CONSOLE_SCREENSHOTS").ok();
    let mut faults = Vec::new();
    for (language, scheme) in [("en", "light"), ("zh", "dark")] {
        let features = [json!({"name": "prefers-color-scheme", "value": scheme})];
        tab.devtools("Emulation.setEmulatedMedia", json!({"features": features})).await;
        for (name, url) in pages.iter().chain([&("sign-in", "/sign-in".to_owned())]) {
            for (width, height) in [LAPTOP, PHONE] {
                let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < height});
                tab.devtools("Emulation.setDeviceMetricsOverride", screen).await;
                tab.visit(url).await;
                // Folded controls are part of the page too.
                tab.run(UNFOLD, json!([])).await;
                let shot = format!("{language}-{width}-{name}");
                let found = tab.run(INSPECTION, json!([width])).await;
                faults.extend(
                    found.as_array().unwrap().iter().map(|fault| format!("{shot}: {fault}")),
                );
                if let Some(folder) = &folder {
                    let whole = json!({"captureBeyondViewport": true});
                    let picture = tab.devtools("Page.captureScreenshot", whole).await;
                    let png = BASE64_STANDARD.decode(text(&picture["data"])).unwrap();
                    std::fs::write(format!("{folder}/{shot}.png"), png).unwrap();
                }
            }
        }
        tab.follow("#language").await;
    }
    assert_eq!(faults, [""; 0]);
    tab.assert_no_complaints().await;
}
