require_relative 'integration_test_case'

# For tests of the reports, with tests/targets/two_callers.rb as the process.
module TwoCallers
  TWO_CALLERS = 'two_callers.rb'.freeze
  # Each path, and how every format for people shows it.
  ODD_PATHS = {
    '</script><img src=x onerror=alert(1)><!--<script>' => nil,
    "a\"b\\c'&amp;\e[2J\n\xff\u202e.rb" => "a\"b\\c'&amp;\\x1B[2J\\x0A\\xFF\\xE2\\x80\\xAE.rb",
    'one;two 3' => nil
  }.to_h { |path, shown| [path, shown || path] }.freeze

  def start_two_callers(ruby: Rubies::DEBIAN, script: TWO_CALLERS)
    start_ruby(script, *ODD_PATHS.keys.map { _1.unpack1('H*') }, ruby: ruby, env: { 'RUBYOPT' => '--disable-gems' })
  end

  # Gives the path of a profile in which `count` Widgets were kept, of four times as many.
  def record_two_callers(*options, count: 1000, **start_options)
    target = start_two_callers(**start_options)
    path = File.join(folder, "#{target.pid}.memprof")
    memprof!('attach', target.pid, '-o', path, *options)
    assert_equal 'done', target.ask(count)
    memprof!('detach', target.pid)
    path
  end

  def export(profile, format, *options)
    File.join(folder, "#{Dir.children(folder).size}.#{format}").tap do |path|
      memprof!('report', profile, '--format', format, *options, '-o', path)
    end
  end

  def widget_site = "#{IntegrationTestCase::TARGETS}/#{TWO_CALLERS}:#{line_of(TWO_CALLERS, :make)}"

  def with_commas(number) = number.to_s.gsub(/\B(?=(\d{3})+\z)/, ',')
end
