require_relative '../support/on_request'

class UsageTest < IntegrationTestCase
  include OnRequest

  COMMANDS = %w[leaks heap watch attach report detach reset run why dump maps top diff merge list inspect allow].freeze
  # Above the kernel's limit, so that a mistake here reaches no process.
  PID = 2**22 + 1

  def test_version
    version = File.read(File.join(ROOT, 'CMakeLists.txt'))[/project\(memprof VERSION (\S+)/, 1]
    assert_equal ["memprof #{version}\n", ''], memprof!('--version').to_a.first(2)
  end

  def test_help
    overview = memprof!('--help').out
    assert_equal COMMANDS, overview.scan(/^  (\w+) /).flatten
    COMMANDS.each do |command|
      help = memprof!(command, '--help')
      assert_match(/\AUsage: memprof #{command} .*\n\n\S/, help.out)
      assert_equal ['', help.out, help.out], [help.err, memprof!(command, '-h').out, memprof!('help', command).out]
    end
  end

  def test_help_is_wrapped
    COMMANDS.each { assert_operator memprof!(_1, '--help').out.lines.map { |line| line.chomp.size }.max, :<=, 88 }
    assert_match(/^  --sort S {12}bytes \(default\), .*,\n {22}\w/, memprof!('top', '--help').out)
  end

  RECORDING = %w[sample stacks duration children max-memory output ignore-seccomp trace native native-interval].freeze
  RELEASED = {
    'attach' => RECORDING, 'run' => RECORDING, 'reset' => [], 'list' => %w[format], 'inspect' => %w[format],
    'detach' => %w[output ignore-seccomp], 'merge' => %w[output], 'diff' => %w[format by sort top moved output],
    'dump' => %w[output new strings ignore-seccomp], 'why' => %w[format top strings output ignore-seccomp],
    'maps' => %w[format protections arenas regions modules],
    'leaks' => %w[duration format top all strings max-memory output ignore-seccomp],
    'report' => %w[format by sort top native interpreter-frames gc ignore-seccomp output],
    'top' => %w[by sort interval sample stacks children max-memory output ignore-seccomp]
  }.freeze

  # An empty value is an error that names the option.
  def test_the_abbreviations_of_the_first_release_still_work
    RELEASED.each do |command, names|
      ['help', *names].each do |name|
        prefixes = (1..name.size).map { name[0, _1] }
        shortest = prefixes.find { |prefix| ['help', *names].one? { _1.start_with?(prefix) } } || name
        assert_fails(/--#{name} (needs a|takes no) value/, command, "--#{shortest}=", status: 2)
      end
    end
  end

  def test_no_command
    result = memprof
    assert_equal [2, '', memprof!('--help').out], [result.status.exitstatus, result.out, result.err]
  end

  def test_wrong_usage
    { %w[atach] => "unknown command 'atach'",
      %w[help atach] => "unknown command 'atach'",
      %w[attach] => 'attach needs a process id',
      %w[detach] => 'detach needs a process id',
      %w[reset] => 'reset needs a process id',
      %w[inspect] => 'inspect needs a process id',
      %w[run] => 'run needs a command',
      %w[attach puma] => "'puma' is not a process id",
      %w[attach 0] => "'0' is not a process id",
      %w[detach 4294967297] => 'is not a process id',
      ['attach', ''] => 'is not a process id',
      ['attach', PID, PID] => "unexpected argument '#{PID}'",
      %w[list all] => "unexpected argument 'all'",
      ['attach', PID, '--fast'] => 'unknown option --fast',
      ['attach', PID, '-x'] => 'unknown option -x',
      ['attach', PID, '--s', 1] => '--s could be --sample or --stacks',
      ['attach', PID, '--children=yes'] => '--children takes no value',
      %w[list --help=me] => '--help takes no value',
      ['attach', PID, '-o'] => '-o needs a value',
      ['attach', PID, '--output='] => '--output needs a value',
      %w[report --format xml] => /--format takes text\|yaml\|json.*not 'xml'/,
      %w[list --format stats] => "--format takes text|yaml|json, not 'stats'",
      %w[report --by colour] => '--by takes site|class|file|gem',
      %w[report --top 0] => '--top takes a whole number',
      %w[report --top -1] => '--top takes a whole number',
      %w[report --top 3x] => '--top takes a whole number',
      ['report', '--by', "\e[2J"] => "not '\\x1B[2J'" }.each do |arguments, message|
      assert_fails message, *arguments, status: 2
    end
    refute_path_exists state_folder
  end
end
