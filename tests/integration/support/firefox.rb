require 'json'
require 'socket'
require 'timeout'
require 'tmpdir'

# A headless Firefox. Debian has no geckodriver, so this speaks Marionette, the protocol behind that.
class Firefox
  TIMEOUT = 120
  ELEMENT = 'element-6066-11e4-a52e-4f735466cecf'.freeze
  ENTER = "\uE007".freeze
  DOWN = "\uE015".freeze
  # It chooses a free port, and reaches no host.
  PREFERENCES = { 'marionette.port' => 0, 'network.dns.disabled' => true, 'network.trr.mode' => 5, 'network.proxy.type' => 0,
                  'network.captive-portal-service.enabled' => false, 'network.connectivity-service.enabled' => false }.freeze

  def self.open
    Dir.mktmpdir('memprof-firefox-') do |profile|
      File.write("#{profile}/user.js", PREFERENCES.map { |name, value| "user_pref(#{name.to_json}, #{value});\n" }.join)
      pid = Process.spawn({ 'HOME' => profile }, 'firefox-esr', '--headless', '--marionette', '--no-remote', '--profile', profile,
                          pgroup: true, in: File::NULL, %i[out err] => File::NULL)
      port_file = "#{profile}/MarionetteActivePort"
      Timeout.timeout(TIMEOUT) { sleep 0.05 until File.size?(port_file) }
      TCPSocket.open('127.0.0.1', Integer(File.read(port_file))) { yield new(_1) }
    ensure
      if pid
        Process.kill(:KILL, -pid)
        Process.wait(pid)
      end
    end
  end

  def initialize(socket)
    @socket = socket
    receive
    call('NewSession')
  end

  # `command` is one of WebDriver's, such as Navigate or Back.
  def call(command, **parameters)
    message = [0, 1, "WebDriver:#{command}", parameters].to_json
    @socket.write("#{message.bytesize}:#{message}")
    _, _, error, result = receive
    raise "#{command}: #{error['message']}" if error

    result && result['value']
  end

  def script(code, *args) = call('ExecuteScript', script: code, args:)

  def texts(selector) = script('return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)', selector)

  def click(xpath) = call('ElementClick', id: call('FindElement', using: 'xpath', value: xpath)[ELEMENT])

  def type(selector, text) = call('ElementSendKeys', id: call('FindElement', using: 'css selector', value: selector)[ELEMENT], text:)

  private

  def receive = Timeout.timeout(TIMEOUT) { JSON.parse(@socket.read(Integer(@socket.gets(':').chop))) }
end
