require_relative 'integration_test_case'

# For tests of the commands, with tests/targets/on_request.rb as the process.
module OnRequest
  SCRIPT = 'on_request.rb'.freeze

  # RubyGems takes most of the time that Ruby needs to start.
  def start_idle(ruby: Rubies::DEBIAN, **options)
    start_ruby(SCRIPT, ruby: ruby, env: { 'RUBYOPT' => '--disable-gems' }, **options)
  end

  # A target that has allocated 1,000 Widgets since it was attached.
  def start_recorded(*attach_options, **options)
    target = start_idle
    memprof!('attach', target.pid, *attach_options, **options)
    assert_equal 'done', target.ask(1000)
    target
  end

  def widgets(report) = site(report, SCRIPT, :widgets, 'Widget')&.fetch('allocated')

  def assert_fails(message, *arguments, status: 1, **options)
    result = memprof(*arguments, **options)
    assert_equal [status, ''], [result.status.exitstatus, result.out], "memprof #{arguments.join(' ')}: #{result.err}"
    assert_match(/\Amemprof: .*#{message.is_a?(Regexp) ? message : Regexp.escape(message)}/, result.err)
  end

  # Not a mapping is added, and not a byte of code is changed.
  def assert_untouched(target)
    state = -> { [File.read("/proc/#{target.pid}/maps"), read_only_image(target.pid)] }
    wait_until('the target is idle') { File.read("/proc/#{target.pid}/stat").match?(/\) [St] /) }
    before = state.call
    yield
    assert_equal before, state.call
  end
end
