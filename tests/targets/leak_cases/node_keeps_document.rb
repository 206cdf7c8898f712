# After reports on crawlers that use Nokogiri: a node is kept in place of its text, and it keeps its whole document.
require "nokogiri"

class Crawler
  def initialize
    @titles = []
  end

  def visit(number)
    page = Nokogiri::XML("<page><title>Page #{number}</title>#{"<p class='text'>words</p>" * 100}</page>")
    @titles << page.root.children.first # @cause
  end
end

CRAWLER = Crawler.new
count = 0
loop do
  CRAWLER.visit(count)
  (puts "ready"; $stdout.flush) if (count += 1) == 5
  sleep 0.1
end
