require_relative '../support/on_request'

class UsageTest < IntegrationTestCase
  include OnRequest

  COMMANDS = %w[leaks attach report detach reset run why dump maps top diff merge list inspect].freeze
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
