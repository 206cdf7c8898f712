require_relative '../support/terminal_test_case'
require_relative '../support/two_callers'

class TerminalTest < TerminalTestCase
  include TwoCallers

  SAMPLE = File.join(ROOT, 'tests/samples/v1.memprof')
  WIDTH = 72

  def test_text_fits_and_suggests_the_next_command
    before = record_two_callers
    target = start_two_callers
    memprof!('attach', target.pid, '--stacks', 'all')
    target.ask(10)
    [['report', before], ['report', target.pid, '--by', 'stack', '--top', 3], ['diff', target.pid, before],
     ['list'], ['inspect', target.pid]].each do |command|
      lines = shown(*command).lines(chomp: true)
      # A command is kept on one line, so that it can be copied.
      assert_empty lines.grep_v(/`memprof /).select { _1.rstrip.size > WIDTH }, command.first
      assert_match(/^Next:/, lines.join("\n"), command.first)
    end
  end

  def test_a_suggestion_comes_last_in_a_shared_pipe_and_adds_something
    target = start_ruby('tracers/evaluator.rb')
    { %w[--stacks all] => /--format html/, %w[--stacks off] => nil }.each do |options, suggestion|
      memprof!('attach', target.pid, *options)
      target.ask('Array.new(9000) { Object.new }.size'.dump)
      said = memprof!('report', target.pid).err
      suggestion ? assert_match(suggestion, said) : refute_match(/Next:/, said)
      memprof!('detach', target.pid)
    end
    assert_match(/--by app/, memprof!('report', SAMPLE).err)
    [['report', SAMPLE], ['heap', target.pid]].each do |command|
      both, = Open3.capture2e(memprof_env, MEMPROF, *command.map(&:to_s))
      assert_match(/\n(?:Next: [^\n]*\n)\z/, both, command.first)
    end
  end

  def test_a_huge_report_by_stack_is_announced_before_it_is_written
    target = start_ruby('tracers/evaluator.rb')
    memprof!('attach', target.pid, '--stacks', 'all')
    target.ask("eval('def dive(n) = n.zero? ? 0 : Object.new && dive(n - 1)', nil, 'x' * 3000); dive(300)".dump)
    Open3.popen2e(memprof_env, MEMPROF, 'report', target.pid.to_s, '--by', 'stack', '--format', 'json') do |_, both|
      announced = Float(both.gets[/\Amemprof: warning: this report will take about (\S+) MiB.* pprof or speedscope/, 1])
      assert_in_epsilon announced * 2**20, IO.copy_stream(both, File::NULL), 0.1
    end
    refute_match(/warning/, memprof!('report', target.pid, '--by', 'stack', '--format', 'json', '--top', 1).err)
  end

  def test_colour_only_on_a_terminal_that_wants_it
    coloured = [{}, { 'NO_COLOR' => '1' }, { 'TERM' => 'dumb' }].map { shown('report', SAMPLE, env: _1).then { @coloured } }
    assert_equal [true, false, false], coloured
    refute_includes memprof!('report', SAMPLE, env: { 'TERM' => 'xterm' }).to_a.first(2).join, "\e"
  end

  def test_a_pipe_gets_whole_names_with_short_gem_paths
    text = memprof!('report', record_two_callers, env: { 'COLUMNS' => '40' }).out
    ODD_PATHS.each_value { assert_includes text, "  #{_1}:1\n" }
    assert_match(%r{^ +29,990 +10 +Array +rack-3.1.8/lib/rack/utils.rb:40$}, memprof!('report', SAMPLE).out)
  end

  def test_formats_for_programs_stay_off_the_terminal
    %w[html pprof speedscope].each do |format|
      assert_includes shown('report', SAMPLE, '--format', format, status: 2), 'is not for a terminal; add -o'
    end
  end

  def test_long_work_shows_progress_and_clears_it
    held_back = ->(gate) { %(<(until [ -e #{gate} ] || [ ! -e pid ]; do sleep 0.02; done; cat "$1")) }
    open_terminal('bash', '-c', %(exec "$0" merge #{held_back['first']} #{held_back['second']} -o sum), MEMPROF, SAMPLE)
    wait_until('it waits for the first') { File.read("/proc/#{command_pid}/stat").include?('(memprof) S ') }
    sleep 0.4 # Quicker work gets no progress line.
    FileUtils.touch("#{folder}/first")
    await_screen(/^Reading the profiles: 50%/)
    FileUtils.touch("#{folder}/second")
    refute_includes assert_ends('Saved 2 processes'), 'Reading'
  end

  private

  # What it printed, with lines that the terminal had to break joined again.
  def shown(*arguments, status: 0, **options)
    open_terminal(MEMPROF, *arguments, columns: WIDTH, lines: 400, **options)
    assert_ends status: status
    @coloured = screen('-e').include?("\e[")
    screen('-J')
  ensure
    lose_terminal
  end
end
