require_relative 'terminal_test_case'

# Runs the session that a page of the docs shows. In a fenced block, a line that starts with "$ " is a
# command, and each line under it must be in what it prints, whatever the figures are. "..." stands for
# anything. A `diff` block is a change to the application, which the test makes in its own copy.
class DocsTestCase < TerminalTestCase
  Command = Struct.new(:line, :shown)
  Change = Struct.new(:file, :from, :to)

  # Not the line number of a site, which must be right.
  FIGURE = /(?<!rb:)(?<!rb:\d)\d(?:[\d,.]*\d)?(?: (?:ms|s|B|[KMG]iB)\b)?/
  # What differs between runs and machines, and what may be printed in its place.
  LOOSE = { /\.\.\./ => '.*', / +/ => ' +', /0x\h+/ => '0x\h+', %r{/srv/shop} => '\S+', %r{\b\d\.\d\.0/\S+} => '\S+',
            FIGURE => '(?:under )?\d[\d,.]*(?: (?:ms|s|B|[KMG]iB))?' }.freeze
  # The pages show the default wait of a minute.
  SHORT_WAIT = '--duration 1s'.freeze

  # The process that the page calls 4242.
  attr_accessor :pid

  def self.on_page(page, &session)
    define_method("test_#{page}") do
      @steps = steps_of(page)
      instance_exec(&session)
      assert_empty @steps, 'the page has steps that its test does not take'
    end
  end

  def workplace = File.join(folder, 'shop').tap { FileUtils.cp_r("#{TARGETS}/shop", _1) unless File.exist?(_1) }

  # Runs the page's next command, which must contain `words`, and gives what it printed.
  def follow(words, status: 0)
    command = next_command(words)
    line = command.line.sub(/\Amemprof leaks \d+\z/) { "#{_1} #{SHORT_WAIT}" }
    # These only look, and what they are to show may take the process a moment.
    deadline = now + (line.match?(/\Amemprof (report|leaks) \d/) ? Target::TIMEOUT : 0)
    loop do
      printed, ended = Open3.capture2e(shell_env, 'timeout', Target::TIMEOUT.to_s, 'bash', '-c', line, chdir: workplace)
      next sleep 0.1 if now < deadline && missing_from(printed, command).any?

      assert_shows command, printed
      assert_equal status, ended.exitstatus, printed
      return printed
    end
  end

  def assert_shows(command, printed)
    assert_empty missing_from(printed, command), "`#{command.line}` printed:\n#{printed}"
  end

  def next_command(words)
    @steps.shift.tap do |command|
      assert_includes command.line, words
      command.line = command.line.delete_prefix('sudo ').gsub('4242', pid.to_s)
    end
  end

  # Makes the page's next change, which must be to `file`.
  def change(file)
    step = @steps.shift
    assert_equal file, step.file
    text = File.read(path = File.join(workplace, file))
    assert_includes text, step.from
    File.write(path, text.sub(step.from) { step.to })
  end

  def pattern_of(line)
    parts = line.delete('▁-█').strip.split(/(#{Regexp.union(LOOSE.keys)})/).each_slice(2).map do |text, loose|
      "#{Regexp.escape(text)}#{LOOSE.find { |shown, _| loose&.match?(/\A#{shown}\z/) }&.last}"
    end
    /(?:^| )#{parts.join}/
  end

  def shell_env = { **memprof_env, 'PATH' => "#{File.dirname(MEMPROF)}:/usr/bin:#{ENV.fetch('PATH')}" }

  private

  def missing_from(printed, command) = command.shown.reject { printed.match?(pattern_of(_1)) }

  def steps_of(page)
    File.read(File.join(ROOT, page)).scan(/^```(\w*)\n(.*?)^```/m).flat_map do |language, block|
      next change_of(*block.lines) if language == 'diff'

      block.scan(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/).map { |line, output| Command.new(line, output.lines.map(&:strip) - ['', '...']) }
    end
  end

  # The first line names the file.
  def change_of(header, *lines)
    from, to = [/\A\+/, /\A-/].map { |other_side| lines.grep_v(other_side).map { _1.sub(/\A[-+ ]/, '') }.join }
    [Change.new(header.split.last, from, to)]
  end
end
