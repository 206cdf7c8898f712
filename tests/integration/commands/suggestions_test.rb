require 'shellwords'
require_relative '../support/integration_test_case'

# The "Next:" lines. Each must work as it is printed, and tell something new.
class SuggestionsTest < IntegrationTestCase
  def setup
    super
    @target = start_ruby('tracers/evaluator.rb', env: { 'RUBYOPT' => '--disable-gems' })
  end

  def pid = @target.pid

  def evaluate(code) = @target.ask("#{code}; nil".dump)

  # The suggested commands that have no placeholder, such as PID.
  def suggested(*command, status: 0, **options)
    result = memprof(*command, chdir: folder, **options)
    assert_equal status, result.status.exitstatus, result.err
    result.err.lines.grep(/\ANext: |\Amemprof: next: /).join.scan(/`memprof (.*?)`/).flatten.grep_v(/ (PID|LATER)\b/)
  end

  # Runs each suggestion too, and gives what the last one printed.
  def assert_suggests(patterns, *command)
    commands = suggested(*command)
    assert_equal patterns.size, commands.size, commands
    patterns.zip(commands).map do |pattern, next_command|
      assert_match pattern, next_command
      memprof!(*next_command.shellsplit, chdir: folder).out
    end.last
  end

  def record(name, code)
    memprof!('attach', pid, '-o', name, chdir: folder)
    evaluate(code)
    memprof!('detach', pid)
  end

  def test_through_a_recording
    assert_suggests [/\Aattach #{pid}\z/], 'inspect', pid
    evaluate('Array.new(9000) { Object.new }')
    assert_suggests [/\Areport #{pid}\z/], 'inspect', pid
    assert_suggests [/--format html/], 'report', pid
    assert_suggests [/\Aheap #{pid}\z/], 'dump', pid, '--new', '-o', 'new.json'
    assert_suggests [%r{\Areport \./123\z}], 'merge', pid, '-o', '123'
    assert_suggests [/\Areport #{pid}\z/], 'reset', pid
    assert_suggests [/\Areport #{pid}\z/], 'detach', pid
    assert_suggests [/\Areport /, /\Adetach /], 'attach', pid
    assert_equal ["attach #{pid} --untested-ruby"], suggested('inspect', pid, '--untested-ruby')
  end

  def test_run_suggests_the_profile_with_all_of_its_processes
    ruby = [*Rubies::DEBIAN.command, '--disable-gems', '-e', '1'].shelljoin
    text = assert_suggests [/all\.memprof\z/], 'run', '--children', '-o', 'all.memprof', '--', 'sh', '-c', "#{ruby}; #{ruby}"
    assert_equal memprof!('report', "#{folder}/all.memprof").out, text
  end

  def test_only_a_rise_is_followed_up_and_never_beside_a_limit
    record('less', 'Array.new(1000) { Object.new }')
    record('more', '$kept = Array.new(20_000) { Object.new }; 4.times { GC.start }')
    assert_suggests [/\Adiff less more --by class --sort survivor-bytes\z/], *%w[diff less more --by class]
    assert_suggests [/\Areport more --format html/], *%w[diff less more --sort survivor-bytes]
    assert_empty suggested(*%w[diff more less]) + suggested(*%w[diff more more])
    assert_empty suggested(*%w[diff less more --fail-above 5%], status: 3)
    assert_empty suggested(*%w[report more --budget allocated=10], status: 3) + suggested(*%w[report more --budget peak=1G])
    piped = { stdin_data: File.binread("#{folder}/more") }
    assert_empty suggested('report', '-', **piped) + suggested('diff', 'less', '/dev/stdin', **piped)
  end

  def test_heap_why_and_leaks_do_not_repeat_each_other
    evaluate('Page = Struct.new(:text); PAGES = []')
    assert_suggests [%r{\Aheap \./1\z}], 'dump', pid, '-o', '1'
    evaluate('20.times { PAGES << Page.new("x" * (1 << 20)) }')
    memprof!('dump', pid, '-o', "#{folder}/2")
    assert_match(/^Retains +20\.0 MiB/, assert_suggests([%r{\Awhy \./2 0x}], 'leaks', './1', './2'))
    assert_empty suggested('leaks', './1', './2', '--fail', status: 3)
    piped = { stdin_data: File.binread("#{folder}/2") }
    assert_empty suggested('leaks', './1', '-', **piped) + suggested('heap', '-', **piped) + suggested('why', '-', 'Page', **piped)

    assert_suggests [/\Aheap #{pid} --format html/], 'heap', pid
    assert_suggests [/\Awhy #{pid} 0x/], 'why', pid, 'Page'
    assert_empty suggested('why', pid, 'PAGES')
    evaluate('$also = PAGES')
    assert_match(/ PAGES$.* \$also$| \$also$.* PAGES$/m, assert_suggests([/\Awhy #{pid} /], 'heap', pid))
    assert_equal ["leaks #{pid} --duration 10m"], suggested('leaks', pid, '--duration', '100ms')
  end
end
