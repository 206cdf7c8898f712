require 'shellwords'
require_relative '../support/terminal_test_case'

# Runs the sessions that the docs show, in order, with tests/targets/leaky.rb as process 4242. A
# command is a line that starts with "$ memprof". Each line shown under it must be in what it prints,
# whatever the figures are. "..." stands for anything.
class ExamplesTest < TerminalTestCase
  PID = '4242'.freeze
  # Not the line number of a site, which must be right.
  FIGURE = /(?<!rb:)(?<!rb:\d)\d(?:[\d,.]*\d)?(?: (?:ms|s|B|[KMG]iB)\b)?/
  ANY_FIGURE = '(?:under )?\d[\d,.]*(?: (?:ms|s|B|[KMG]iB))?'.freeze

  %w[README.md docs/getting-started.md docs/finding-a-leak.md docs/top.md].each do |page|
    define_method("test_#{page}") do
      steps = steps_of(page)
      refute_empty steps.select { |_, shown| shown.any? }
      @pid = start(['bash', '-c', 'exec -a ruby "$@"', '-', *Rubies::DEBIAN.command, 'leaky.rb'], chdir: TARGETS, ready: false)
             .tap(&:read_line).pid.to_s
      steps.each { |command, shown| follow(command, shown.map { pattern_of(_1) }) }
      assert_equal false, json('inspect', @pid)['process']['attached']
    end
  end

  def test_links_lead_somewhere
    pages = ["#{ROOT}/README.md", *Dir.glob("#{ROOT}/docs/**/*.md")]
    links = pages.flat_map { |page| prose_of(page).scan(/\]\(([^):]+)\)/).map { [page, *_1] } }
    refute_empty links
    assert_empty(links.reject { leads_somewhere?(*_1) })
  end

  private

  def prose_of(page) = File.read(page).gsub(/^```.*?^```/m, '')

  def leads_somewhere?(page, link)
    file, anchor = link.split('#')
    path = file.empty? ? page : File.expand_path(file, File.dirname(page))
    File.exist?(path) && (!anchor || anchors_of(path).include?(anchor))
  end

  def anchors_of(page) = prose_of(page).scan(/^#+ (.*)/).map { _1[0].downcase.delete('^a-z0-9 _-').tr(' ', '-') }

  def steps_of(page)
    File.read(File.join(ROOT, page)).scan(/^```\w*\n(.*?)^```/m).flatten.flat_map do |block|
      block.scan(/^\$ (?:sudo )?memprof (.*)\n((?:(?!\$ ).*\n)*)/).map do |command, output|
        [command.sub(/ +#.*/, ''), output.lines.map(&:strip) - ['', '...']]
      end
    end
  end

  def pattern_of(line)
    parts = line.delete('▁-█').strip.split(/(#{FIGURE}|\.\.\.| +)/).each_slice(2).map do |text, loose|
      Regexp.escape(text) + { nil => '', '.' => '.*', ' ' => ' +' }.fetch(loose && loose[0], ANY_FIGURE)
    end
    /(?:^| )#{parts.join}/
  end

  def follow(command, patterns)
    words = command.shellsplit.map { _1 == PID ? @pid : _1 }
    return follow_on_screen(words, patterns) if words.first == 'top'

    missing = printed = nil
    # A report may have to wait until the program has leaked enough.
    wait_until("`memprof #{command}` prints what is shown") do
      printed = memprof!(*words, chdir: folder).to_a.first(2).join
      missing = patterns.reject { printed.match?(_1) }
      missing.empty? || words.first != 'report' || !sleep(0.2)
    end
  ensure
    assert_empty missing, "`memprof #{command}` printed:\n#{printed}" if missing
  end

  def follow_on_screen(words, patterns)
    open_terminal(MEMPROF, *words, columns: 80, lines: 30)
    await_screen('q quit', *patterns)
    press 'q'
    assert_ends
    lose_terminal
  end
end
