require 'selenium-webdriver'

# One headless Chromium for all the tests of a program, since starting it takes longest.
module Browser
  # It reaches no host. speedscope needs WebGL, which SwiftShader provides without a GPU.
  FLAGS = %w[--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
             --disable-component-update --disable-sync --disable-dev-shm-usage --enable-unsafe-swiftshader
             --no-proxy-server --host-resolver-rules=MAP\ *\ ~NOTFOUND --window-size=1400,1000].freeze

  def self.program(name)
    ENV.fetch('PATH').split(':').map { File.join(_1, name) }.find { File.executable?(_1) } or
      raise "#{name} is missing; run scripts/install-deps viewers"
  end

  def self.driver
    @driver ||= begin
      # Chromium refuses to start its sandbox as root.
      options = Selenium::WebDriver::Chrome::Options.new(
        binary: program('chromium'), args: [*FLAGS, *('--no-sandbox' if Process.euid.zero?)],
        logging_prefs: { browser: 'WARNING' }
      )
      service = Selenium::WebDriver::Service.chrome(path: program('chromedriver'))
      Selenium::WebDriver.for(:chrome, options: options, service: service).tap { |driver| at_exit { driver.quit } }
    end
  end

  def browser = Browser.driver

  # `scheme` is what the user prefers: light or dark. A `width` of 0 is the window's own.
  def visit(path, scheme: 'light', width: 0)
    browser.execute_cdp('Emulation.setDeviceMetricsOverride', width:, height: 0, deviceScaleFactor: 1, mobile: false)
    browser.navigate.to('about:blank')
    browser_errors
    browser.execute_cdp('Emulation.setEmulatedMedia', features: [{ name: 'prefers-color-scheme', value: scheme }])
    browser.navigate.to("file://#{path}")
  end

  # What the console has shown since the last call, such as exceptions and refused requests.
  def browser_errors = browser.logs.get(:browser).map(&:message)

  def find(selector) = browser.find_element(css: selector)

  def script(code, *arguments) = browser.execute_script(code, *arguments)

  def texts(selector)
    script('return [...document.querySelectorAll(arguments[0])].filter(e => e.offsetParent).map(e => e.textContent)', selector)
  end

  # To whatever has the focus.
  def keys(*names) = browser.action.send_keys(*names).perform

  def press(label, within: 'body')
    find(within).find_elements(xpath: ".//button[starts-with(., '#{label}')]").find(&:displayed?).click
  end
end
